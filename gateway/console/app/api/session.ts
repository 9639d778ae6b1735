/** The token lasts as long as the tab. No cookie is set, so no other site can act as the user. */
import { useSyncExternalStore } from 'react';

const KEY = 'weir.token';
const changes = new EventTarget();

export const currentToken = (): string | null => sessionStorage.getItem(KEY);

export function setToken(token: string | null): void {
  if (token === null) sessionStorage.removeItem(KEY);
  else sessionStorage.setItem(KEY, token);
  changes.dispatchEvent(new Event('change'));
}

function subscribe(onChange: () => void): () => void {
  changes.addEventListener('change', onChange);
  return () => changes.removeEventListener('change', onChange);
}

export const useToken = (): string | null => useSyncExternalStore(subscribe, currentToken);
