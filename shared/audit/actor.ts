import { AsyncLocalStorage } from 'node:async_hooks';

/** Who is behind a change: a client id, and where it called from. */
export interface Actor {
  name: string;
  address?: string;
}

/** Weir itself, as when it ends a subscription or loads a watched location. */
const WEIR: Actor = { name: 'weir' };

/** Ambient, so that no way to a change can forget to pass it on. */
const actors = new AsyncLocalStorage<Actor>();

export const actAs = <T>(actor: Actor | null, work: () => T): T => actors.run(actor ?? WEIR, work);

export const currentActor = (): Actor => actors.getStore() ?? WEIR;
