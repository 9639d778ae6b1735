import type { ReactNode } from 'react';

const NOTHING = '–';
const whole = new Intl.NumberFormat(undefined, { maximumFractionDigits: 0 });
const rough = new Intl.NumberFormat(undefined, { maximumSignificantDigits: 3, notation: 'compact' });
const clock = new Intl.DateTimeFormat(undefined, {
  year: 'numeric',
  month: 'short',
  day: 'numeric',
  hour: '2-digit',
  minute: '2-digit',
  second: '2-digit',
  hourCycle: 'h23',
  timeZoneName: 'short',
});

type Amount = number | null | undefined;

export const TIME_ZONE = clock.resolvedOptions().timeZone;
export const count = (value: Amount): string => (typeof value === 'number' ? whole.format(value) : NOTHING);
export const smallCount = (value: number | null): string => (value === null ? 'under 10' : count(value));
export const roughly = (value: Amount): string => (typeof value === 'number' ? rough.format(value) : NOTHING);
export const rate = (value: Amount): string => `${roughly(value)}/s`;
/** Rounded down, so that nothing short of all shows as 100%. */
export const percent = (share: Amount): string =>
  typeof share === 'number' ? `${Math.floor(share * 1e4 + 1e-9) / 100}%` : NOTHING;

function inUnits(value: Amount, units: [size: number, name: string][]): string {
  if (typeof value !== 'number') return NOTHING;
  const [size, name] = units.findLast(([each]) => value >= each) ?? units[0];
  return `${Number((value / size).toFixed(1))} ${name}`;
}

export const duration = (seconds: Amount): string =>
  inUnits(seconds, [
    [1, 's'],
    [60, 'min'],
    [3600, 'h'],
    [86_400, 'd'],
  ]);
export const bytes = (value: Amount): string =>
  inUnits(value, [
    [1, 'B'],
    [1e3, 'kB'],
    [1e6, 'MB'],
    [1e9, 'GB'],
    [1e12, 'TB'],
  ]);
/** Text that starts with a field's path stays as it is. */
export const sentence = (text: string): string =>
  /^\S+[.:[]/.test(text) && text.includes(': ') ? text : text.charAt(0).toUpperCase() + text.slice(1);
export const pairs = (values: object | undefined): string =>
  Object.entries(values ?? {})
    .map(([name, value]) => `${name}: ${typeof value === 'string' ? value : JSON.stringify(value)}`)
    .join(', ');

export const clockText = (timeMs: number): string => clock.format(timeMs);

export function Time({ of }: { of: string | null | undefined }): ReactNode {
  return of ? (
    <time dateTime={of} title={of}>
      {clockText(Date.parse(of))}
    </time>
  ) : (
    NOTHING
  );
}
