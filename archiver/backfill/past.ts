/** The config as it was, for the subscriptions that one turn backfills. */

import type { Match } from '../../matcher/core/match.ts';
import { cooldownMsOf, type Rule } from '../../matcher/core/rules/rule.ts';
import type { RuleBook } from '../../matcher/core/rules/rule-book.ts';
import { type Change, type FenceConfig, ownedKey } from '../../shared/config/change.ts';
import type { Trigger } from '../decidable.ts';
import { renamingChanges } from '../past-config.ts';
import { bookOf, rulesOf, sourcesOfTags, triggerOf } from '../rerun.ts';

/**
 * Cooldowns are judged apart, in `past-cooldowns.ts`. A stop leaves out nothing that `includePresent` brings.
 * A change always fires at a first reading, since the archive may lack the one before it.
 */
function forRerun(change: Change): Change {
  if (change.kind === 'scenario' && change.value?.body.kind === 'change')
    return { ...change, value: { ...change.value, body: { ...change.value.body, fireOnFirst: true } } };
  if (change.kind !== 'subscription' || change.value === null) return change;
  const body = { ...change.value.body, cooldownSeconds: 0, oncePerSubject: false, includePresent: false };
  return { ...change, value: { ...change.value, body } };
}

function addTo<Key, Item>(lists: Map<Key, Item[]>, key: Key, item: Item): void {
  const list = lists.get(key);
  if (list) list.push(item);
  else lists.set(key, [item]);
}

export class Past {
  readonly changes: readonly Change[];
  readonly book: RuleBook;
  /** The sources of every live tag that a rule has read. */
  readonly tagSources: number[];
  /** Both by subscription serial, oldest first. */
  readonly #rules = new Map<number, Rule[]>();
  readonly #cooldowns = new Map<number, { number: number; cooldownMs: number }[]>();
  /** By scenario id, oldest first. */
  readonly #firstReadings = new Map<string, { number: number; areIgnored: boolean }[]>();
  /** Every version, by key. */
  readonly #fences = new Map<string, FenceConfig[]>();
  /** By a live tag's serial: the change that began it. */
  readonly #tagStarts = new Map<number, number>();
  /** By source serial. */
  readonly #renamings = new Map<number, number[]>();

  constructor(changes: readonly Change[]) {
    const book = bookOf(changes.map(forRerun));
    const tagsRead = book.tagsRead();
    this.changes = changes;
    this.book = book;
    this.tagSources = changes.flatMap(({ kind, key, number }) =>
      kind === 'live-tag' && tagsRead.has(key) ? sourcesOfTags(book, [key], number) : [],
    );
    for (const rule of rulesOf(book, book.latestNumber)) addTo(this.#rules, rule.subscription.serial, rule);
    for (const { kind, key, number, value } of changes) {
      if (value === null) continue;
      if (kind === 'subscription')
        addTo(this.#cooldowns, value.serial, { number, cooldownMs: cooldownMsOf(value) });
      if (kind === 'scenario') {
        const areIgnored = value.body.kind === 'change' && !value.body.fireOnFirst;
        addTo(this.#firstReadings, key, { number, areIgnored });
      }
      if (kind === 'fence') addTo(this.#fences, key, value);
      if (kind === 'live-tag' && !this.#tagStarts.has(value.serial))
        this.#tagStarts.set(value.serial, number);
    }
  }

  /** With every version of its fences, since any of them may have been in force. */
  triggerOf(rule: Rule): Trigger {
    const { subscriber, body } = rule.subscription;
    const fences = (body.params.fences ?? []).flatMap(
      (id) => this.#fences.get(ownedKey(subscriber, id)) ?? [],
    );
    return { ...triggerOf(rule, this.book), fences };
  }

  firstChangeOfTag(serial: number): number {
    return this.#tagStarts.get(serial) ?? 0;
  }

  rulesOf(serial: number): readonly Rule[] {
    return this.#rules.get(serial) ?? [];
  }

  /** The changes at which the shards forgot this source's subjects, and with them their cooldowns. */
  renamingsOf(sourceSerial: number): number[] {
    const known = this.#renamings.get(sourceSerial);
    const numbers =
      known ??
      renamingChanges(
        this.changes.filter(({ kind, value }) => kind === 'source' && value?.serial === sourceSerial),
      );
    this.#renamings.set(sourceSerial, numbers);
    return numbers;
  }

  /** This source, and those to which the scenarios have been moved from it since. */
  sourcesSince(sourceSerial: number): number[] {
    const [moved, serials] = [new Set<string>(), new Set([sourceSerial])];
    for (const { kind, key, number, value } of this.changes) {
      if (kind !== 'scenario' || value === null) continue;
      const serial = this.book.entities.source.at(value.body.source, number)?.serial;
      if (serial === sourceSerial) moved.add(key);
      else if (serial !== undefined && moved.has(key)) serials.add(serial);
    }
    return [...serials];
  }

  /** Whether the rerun made it of a first reading, at which its scenario does not fire. */
  isUnaskedFirst({ scenario, configNumber, data }: Match): boolean {
    if (data.previous !== undefined) return false;
    return (
      this.#firstReadings.get(scenario)?.findLast(({ number }) => number <= configNumber)?.areIgnored ?? false
    );
  }

  /** 0 if it had none under that config, or did not exist. */
  cooldownMsAt(serial: number, configNumber: number): number {
    return this.#cooldowns.get(serial)?.findLast(({ number }) => number <= configNumber)?.cooldownMs ?? 0;
  }
}
