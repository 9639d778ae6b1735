/** Saving without losing what someone else saved, or what the matchers have counted. */
import {
  type Answer,
  ApiError,
  call,
  callTagged,
  type Input,
  type Operation,
  patchBetween,
  type Tagged,
} from './client.ts';

export type Save = <Name extends Operation>(name: Name, input: Input<Name>) => Promise<Answer<Name>>;

const PRECONDITION_FAILED = 412;
const hasStatus = (error: unknown, status: number): boolean =>
  error instanceof ApiError && error.status === status;

/** A refusal that the user may overrule: after `agree`, saving again goes ahead. */
export class Objection extends Error {
  readonly label: string;
  readonly agree: () => void;

  constructor(message: string, label: string, agree: () => void) {
    super(message);
    this.label = label;
    this.agree = agree;
  }
}

/** A PUT that never replaces what is there. */
export const create: Save = (name, input) =>
  call(name, input, { headers: { 'if-none-match': '*' } }).catch((error) => {
    if (!hasStatus(error, PRECONDITION_FAILED)) throw error;
    const { id } = input.params as { id: string };
    throw new ApiError(PRECONDITION_FAILED, {
      detail: `The name ${id} is taken`,
      errors: [{ path: 'id', message: 'is taken' }],
    });
  });

export const outdated = (): Error =>
  new Error(
    'nothing was done: this was changed or deleted after the page showed it. Reload the page to see it as it is',
  );

/** Changes the copy that has this ETag, and no newer one or namesake. */
export const onlyOver =
  (etag: string): Save =>
  (name, input) =>
    call(name, input, { headers: { 'if-match': etag } }).catch((error) => {
      throw hasStatus(error, PRECONDITION_FAILED) ? outdated() : error;
    });

/** A list has no ETags, so a row's item is read by itself. It must still be what the row shows, by `partOf`. */
export async function onlyOverRow<Name extends Operation>(
  of: Name,
  row: Answer<Name> & { id: string },
  partOf: (stored: Answer<Name>) => unknown,
): Promise<Save> {
  const { answer, etag } = await callTagged(of, { params: { id: row.id } } as Input<Name>);
  if (JSON.stringify(partOf(answer)) !== JSON.stringify(partOf(row))) throw outdated();
  return onlyOver(etag);
}

/** Saves over `opened`, and then over what it has saved itself. `partOf` gives what the form shows of an item. */
export function savingOver<Stored>(
  opened: Tagged<Stored>,
  read: () => Promise<Tagged<Stored>>,
  partOf: (stored: Stored) => unknown,
): Save {
  let known = opened;
  let isForced = false;

  async function attempt<Name extends Operation>(name: Name, input: Input<Name>): Promise<Answer<Name>> {
    const query = isForced ? { ...input.query, force: 'true' } : input.query;
    isForced = false;
    try {
      const saved = await callTagged(name, { ...input, query }, { headers: { 'if-match': known.etag } });
      known = saved as Tagged<Stored>;
      return saved.answer;
    } catch (error) {
      if (!(error instanceof ApiError) || error.drops.length === 0) throw error;
      throw new Objection(`Not saved: this would drop ${error.drops.join('; ')}.`, 'Drop it and save', () => {
        isForced = true;
      });
    }
  }

  return async function save(name, input) {
    if (name.startsWith('DELETE')) return onlyOver(known.etag)(name, input);
    try {
      return await attempt(name, input);
    } catch (error) {
      if (!hasStatus(error, PRECONDITION_FAILED)) throw error;
    }
    const theirs = await read().catch((error) => {
      throw hasStatus(error, 404) ? new Error('Not saved: this was deleted after you opened it.') : error;
    });
    const changed = Object.keys(patchBetween(partOf(known.answer), partOf(theirs.answer)) as object);
    const adopt = (): void => {
      known = theirs;
    };
    // A patch cannot undo a change elsewhere in the item, such as a pause by a button on this very page.
    if (name.startsWith('PATCH') && changed.length === 0) {
      adopt();
      return attempt(name, input);
    }
    throw new Objection(
      `Not saved: someone changed ${changed.join(', ') || 'this'} after you opened it. Reload the page to see their version.`,
      'Save mine over theirs',
      adopt,
    );
  };
}
