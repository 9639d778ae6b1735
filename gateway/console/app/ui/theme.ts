import { useSyncExternalStore } from 'react';

const dark = matchMedia('(prefers-color-scheme: dark)');

function subscribe(onChange: () => void): () => void {
  dark.addEventListener('change', onChange);
  return () => dark.removeEventListener('change', onChange);
}

const NAMES = ['accent', 'second', 'muted', 'line', 'sunken'] as const;
export type Colours = Record<(typeof NAMES)[number], string>;
const byScheme = new Map<boolean, Colours>();

export function coloursNow(): Colours {
  const style = getComputedStyle(document.documentElement);
  const colours =
    byScheme.get(dark.matches) ??
    (Object.fromEntries(NAMES.map((name) => [name, style.getPropertyValue(`--${name}`)])) as Colours);
  byScheme.set(dark.matches, colours);
  return colours;
}

/** The style sheet's colours, for what is drawn on a canvas. */
export const useColours = (): Colours => useSyncExternalStore(subscribe, coloursNow);
