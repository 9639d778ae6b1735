import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';

export type PackageManager = 'apt-get' | 'dnf' | 'brew';

/** A program that the stack needs: how to recognise it, and where to get it. */
export interface Program {
  title: string;
  executable: string;
  versionArgument: string;
  /** Captures the major version in what `versionArgument` prints. */
  versionPattern: RegExp;
  minimumMajor: number;
  /** Executables that must lie beside it. */
  companions?: readonly string[];
  /** Where it is usually installed, other than on the PATH. */
  usualDirectories(): string[];
  /** Left out if conda-forge has none. */
  condaPackage?: string;
  systemPackages: Record<PackageManager, string>;
}

/** The `bin` of each folder in `parent` that starts with `prefix`, newest version first. */
function versionedBins(parent: string, prefix = ''): string[] {
  if (!existsSync(parent)) return [];
  return readdirSync(parent)
    .filter((name) => name.startsWith(prefix))
    .sort((a, b) => b.localeCompare(a, 'en', { numeric: true }))
    .map((name) => join(parent, name, 'bin'));
}

function homebrewBins(formula: string): string[] {
  return ['/opt/homebrew/opt', '/usr/local/opt'].flatMap((parent) => versionedBins(parent, formula));
}

export const JAVA: Program = {
  title: 'Java',
  executable: 'java',
  versionArgument: '-version',
  versionPattern: /version "(\d+)/,
  minimumMajor: 17,
  usualDirectories: () => [
    ...(process.env.JAVA_HOME ? [join(process.env.JAVA_HOME, 'bin')] : []),
    ...versionedBins('/usr/lib/jvm'),
    ...homebrewBins('openjdk'),
  ],
  condaPackage: 'openjdk',
  systemPackages: { 'apt-get': 'default-jre-headless', dnf: 'java-21-openjdk-headless', brew: 'openjdk' },
};

export const MAVEN: Program = {
  title: 'Maven',
  executable: 'mvn',
  versionArgument: '--version',
  versionPattern: /Apache Maven (\d+)/,
  minimumMajor: 3,
  usualDirectories: () => [],
  condaPackage: 'maven',
  systemPackages: { 'apt-get': 'maven', dnf: 'maven', brew: 'maven' },
};

export const POSTGRES: Program = {
  title: 'PostgreSQL',
  executable: 'postgres',
  versionArgument: '--version',
  versionPattern: /\(PostgreSQL\) (\d+)/,
  minimumMajor: 14,
  companions: ['initdb'],
  usualDirectories: () => [
    ...versionedBins('/usr/lib/postgresql'),
    ...versionedBins('/usr', 'pgsql-'),
    ...homebrewBins('postgresql'),
  ],
  condaPackage: 'postgresql',
  systemPackages: { 'apt-get': 'postgresql', dnf: 'postgresql-server', brew: 'postgresql@17' },
};

export const REDIS: Program = {
  title: 'Redis',
  executable: 'redis-server',
  versionArgument: '--version',
  versionPattern: /v=(\d+)/,
  minimumMajor: 6,
  usualDirectories: () => [],
  condaPackage: 'redis-server',
  systemPackages: { 'apt-get': 'redis-server', dnf: 'redis', brew: 'redis' },
};
