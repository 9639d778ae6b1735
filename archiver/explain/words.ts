/** The unit in which a duration reads best: the largest that divides it. */
function unitOf(durationMs: number): [name: string, unitMs: number] {
  const units: [string, number][] = [
    ['days', 86_400_000],
    ['hours', 3_600_000],
    ['minutes', 60_000],
  ];
  return units.find(([, unitMs]) => durationMs % unitMs === 0 && durationMs > unitMs) ?? ['seconds', 1000];
}

export function durationText(durationMs: number): string {
  const [name, unitMs] = unitOf(durationMs);
  return `${durationMs / unitMs} ${name}`;
}

/** As in "12 of 30 minutes". */
export function progressText(passedMs: number, wantedMs: number): string {
  return `${Math.floor(passedMs / unitOf(wantedMs)[1])} of ${durationText(wantedMs)}`;
}
