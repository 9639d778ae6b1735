export interface Finding {
  /** Weir cannot run with a `fault`. With a `warning` it runs, and keeps fewer promises. */
  grade: 'ok' | 'warning' | 'fault';
  text: string;
  mend?: string;
}

export function judged(
  holds: boolean,
  text: string,
  mend: string,
  grade: Finding['grade'] = 'fault',
): Finding {
  return holds ? { grade: 'ok', text } : { grade, text, mend };
}

/** `what` completes "can …" and "cannot …". */
export async function tried(
  what: string,
  attempt: () => Promise<unknown>,
  mend: string,
  grade: Finding['grade'] = 'fault',
): Promise<Finding> {
  try {
    await attempt();
    return { grade: 'ok', text: `can ${what}` };
  } catch (error) {
    return { grade, text: `cannot ${what}: ${(error as Error).message || error}`, mend };
  }
}
