import { LazyObject } from '../../../shared/filter/evaluate.ts';
import { mix32 } from '../../../shared/subject.ts';

/** Twenty tags. Every value is a function of the subject's number, so that answers can be checked with no table. */
const TEXT_VALUES = {
  gender: 2,
  city: 340,
  province: 31,
  segment: 12,
  plan: 40,
  brand: 25,
  occupation: 20,
  channel: 6,
  vip: 2,
  rat: 4,
  device: 2000,
  status: 5,
};
const NUMBER_VALUES = {
  age: 80,
  arpu: 500,
  tenure: 240,
  dataGb: 100,
  calls: 1000,
  credit: 600,
  trips: 30,
  apps: 200,
};
const TAGS = Object.entries({ ...TEXT_VALUES, ...NUMBER_VALUES }).map(([name, values], index) => ({
  name,
  values,
  salt: mix32(index + 1),
  texts: name in TEXT_VALUES ? Array.from({ length: values }, (_, i) => `${name[0]}${i}`) : undefined,
}));
const TAG_OF_NAME = new Map(TAGS.map((tag) => [tag.name, tag]));

/** One value in 16 is missing. */
function valueIn({ salt, values, texts }, subject) {
  const hash = mix32(subject ^ salt);
  if ((hash & 15) === 0) return undefined;
  return texts ? texts[(hash >>> 4) % values] : (hash >>> 4) % values;
}

export function* tableOf(subjects: number) {
  let text = `msisdn,${TAGS.map(({ name }) => name)}\n`;
  for (let subject = 0; subject < subjects; subject++) {
    text += 13_000_000_000 + subject;
    for (const tag of TAGS) text += `,${valueIn(tag, subject) ?? ''}`;
    text += '\n';
    if (text.length < 2 ** 16) continue;
    yield Buffer.from(text);
    text = '';
  }
  yield Buffer.from(text);
}

export class Person extends LazyObject {
  subject = 0;

  override field(name: string) {
    const tag = TAG_OF_NAME.get(name);
    return tag && valueIn(tag, this.subject);
  }
}

/** Distinct filters of two to five tags. One in five has an `$or`. */
export function filtersOf(count: number) {
  let draws = 0;
  const random = (bound) => mix32(++draws) % bound;
  const fieldOn = ({ name, values, texts }) => {
    if (!texts) {
      const low = random(values - 1);
      const numeric = random(2) ? ['>=', low] : ['>', low, '<=', low + 1 + random(values - low)];
      return [name, [{ numeric }]];
    }
    const some = [
      ...new Set(Array.from({ length: 1 + random(Math.min(6, values - 1)) }, () => texts[random(values)])),
    ];
    const forms = [
      some,
      some,
      some,
      [{ 'none-of': some }],
      [{ 'anything-but': some }],
      [{ prefix: some[0].slice(0, 2) }],
    ];
    return [name, forms[random(forms.length)]];
  };
  const filters = new Map();
  while (filters.size < count) {
    const unused = [...TAGS];
    const fields = Array.from({ length: 2 + random(4) }, () =>
      fieldOn(unused.splice(random(unused.length), 1)[0]),
    );
    if (random(5) === 0)
      fields.push(['$or', fields.splice(0, 2).map((field) => Object.fromEntries([field]))]);
    const filter = { tags: Object.fromEntries(fields) };
    filters.set(JSON.stringify(filter), filter);
  }
  return [...filters.values()];
}
