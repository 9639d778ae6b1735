interface Version<Value> {
  readonly value: Value;
  readonly from: number;
  until: number;
}

const NONE: never[] = [];

/** The versions of entities of one kind. Each is in force for the config numbers `from` ≤ n < `until`. */
export class EntityVersions<Value> {
  private readonly versions = new Map<string, Version<Value>[]>();

  /** Numbers must rise. Null deletes. */
  set(key: string, value: Value | null, number: number): void {
    const versions = this.versions.get(key) ?? [];
    const last = versions.at(-1);
    if (last?.until === Infinity) last.until = number;
    if (value === null) return;
    versions.push({ value, from: number, until: Infinity });
    this.versions.set(key, versions);
  }

  at(key: string, number: number): Value | undefined {
    return this.versionAt(key, number)?.value;
  }

  /** Whether any config that can still be read has it. */
  hasAny(key: string): boolean {
    return this.versions.has(key);
  }

  /** The number of the change that made the version in force. */
  changedAt(key: string, number: number): number | undefined {
    return this.versionAt(key, number)?.from;
  }

  allAt(number: number): Map<string, Value> {
    const values = new Map<string, Value>();
    for (const key of this.versions.keys()) {
      const value = this.at(key, number);
      if (value !== undefined) values.set(key, value);
    }
    return values;
  }

  /** Drops the versions that no config from `horizon` on can see. */
  forgetBefore(horizon: number): void {
    for (const [key, versions] of this.versions) {
      while (versions.length > 0 && versions[0].until <= horizon) versions.shift();
      if (versions.length === 0) this.versions.delete(key);
    }
  }

  private versionAt(key: string, number: number): Version<Value> | undefined {
    const versions = this.versions.get(key) ?? NONE;
    let index = versions.length - 1;
    while (index >= 0 && versions[index].from > number) index--;
    return index >= 0 && number < versions[index].until ? versions[index] : undefined;
  }
}
