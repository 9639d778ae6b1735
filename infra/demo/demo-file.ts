import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { InputError } from '../../shared/input-error.ts';
import type { Credentials } from '../client/api-client.ts';
import { writePrivateJson } from '../stack/files.ts';

const DEMO_FILE = 'demo.json';
const VERSION = 1;

export interface DemoAccount extends Credentials {
  kafkaPassword: string;
}

/** How far the city's installation has come. It holds secrets. */
export interface DemoFile {
  version: number;
  /** Stages that are never run again, so that what the user changes or deletes stays so. */
  done: string[];
  account?: DemoAccount;
}

export function readDemoFile(directory: string): DemoFile {
  const path = join(directory, DEMO_FILE);
  if (!existsSync(path)) return { version: VERSION, done: [] };
  const file: DemoFile = JSON.parse(readFileSync(path, 'utf8'));
  if (file.version > VERSION) throw new InputError(`A newer version of Weir wrote ${path}.`);
  return file;
}

export function updateDemoFile(directory: string, changes: Partial<DemoFile>): void {
  writePrivateJson(join(directory, DEMO_FILE), { ...readDemoFile(directory), ...changes });
}
