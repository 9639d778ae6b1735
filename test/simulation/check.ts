import { deepStrictEqual, ok, strictEqual } from 'node:assert';
import { applyLog, isBystanders, plainLiveTag } from './expected.ts';
import { DELIVERY_TOPICS } from './story.ts';

/** Every record that has reached these topics, repeats too. */
export function deliveredTo(broker, topics = DELIVERY_TOPICS) {
  return topics
    .flatMap((topic) => broker.topics.get(topic))
    .flatMap(({ history }) => history.map(({ value }) => String(value)));
}

/** Throws if the run has broken a promise. Returns counts of what it went through. */
export async function check(run, expected) {
  const delivered = deliveredTo(run.broker);
  const distinct = [...new Set(delivered)];
  strictEqual(new Set(distinct.map((text) => JSON.parse(text).id)).size, distinct.length, 'a repeat differs');
  await checkAgainstLogs(run, distinct);
  checkSameMatches(
    'the events give',
    distinct.filter((text) => !isBystanders(text)),
    expected.map(({ text }) => text),
  );
  deepStrictEqual(run.relay.reports('alarm'), []);
  return {
    matches: distinct.length,
    repeats: delivered.length - distinct.length,
    tagsOfOtherSources: checkLiveTags(run.story, expected),
  };
}

function checkSameMatches(origin, actual, expected) {
  const [actualById, expectedById] = [actual, expected].map(
    (texts) => new Map(texts.map((text) => [JSON.parse(text).id, text])),
  );
  const wrong = { missing: [], extra: [], differing: [] };
  for (const id of new Set([...actualById.keys(), ...expectedById.keys()])) {
    const [is, shouldBe] = [actualById.get(id), expectedById.get(id)];
    if (is === undefined) wrong.missing.push(shouldBe);
    else if (shouldBe === undefined) wrong.extra.push(is);
    else if (is !== shouldBe) wrong.differing.push(`${is}\n  should be\n${shouldBe}`);
  }
  const kinds = Object.entries(wrong).filter(([, texts]) => texts.length > 0);
  ok(
    kinds.length === 0,
    [
      `of ${expected.length} matches that ${origin}, ${kinds.map(([kind, texts]) => `${texts.length} ${kind}`).join(', ')}`,
      ...kinds.map(([kind, texts]) => `${kind}:\n${texts[0]}`),
    ].join('\n'),
  );
}

/** Returns how many values it checked. */
function checkLiveTags({ liveTags, chapters }, matches) {
  const sent = chapters.flatMap((chapter) => chapter.sent);
  let count = 0;
  for (const match of matches) {
    for (const [name, value] of Object.entries(match.data.tags)) {
      if (name === 'tier' || liveTags[name].source === match.source) continue;
      strictEqual(value, plainLiveTag(liveTags[name], sent, match), `"${name}" is wrong in ${match.text}`);
      count++;
    }
  }
  return count;
}

/** The bystanders' matches, and each subject's order, follow from the logs as they were really written. */
async function checkAgainstLogs({ logs, relay, storage }, distinct) {
  const texts = [];
  for (const { entries } of logs.ofShards()) {
    const { matches, shard } = await applyLog(entries, relay.changes, storage.unshardedStore);
    texts.push(...matches.map(({ text }) => text));
    ok(
      shard.sourceStatuses().every(({ late }) => late === 0),
      'an event was late',
    );
  }
  checkSameMatches('the logs give', distinct, texts);
  deepStrictEqual(bySubscriptionAndSubject(distinct), bySubscriptionAndSubject(texts), 'the order differs');
}

function bySubscriptionAndSubject(texts) {
  const streams = {};
  for (const text of texts) {
    const { source, subject } = JSON.parse(text);
    const stream = `${source} ${subject}`;
    streams[stream] = [...(streams[stream] ?? []), text];
  }
  return streams;
}
