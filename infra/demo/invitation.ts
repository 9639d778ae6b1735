import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Credentials } from '../client/api-client.ts';
import { writePrivateFile } from '../stack/files.ts';

// This file runs from dist/infra/demo.
const PACKAGE_ROOT = fileURLToPath(new URL('../../..', import.meta.url));

/** Left in the terminal from other work, they would make `consume` read as someone else. */
const OTHER_ACCOUNT_VARIABLES = 'WEIR_URL WEIR_CLIENT_ID WEIR_CLIENT_SECRET WEIR_KAFKA_SUBSCRIBER_PASSWORD';

const SUBSCRIPTION = {
  id: 'my-first',
  scenario: 'area-enter',
  params: { fences: ['centre'] },
  filter: { tags: { age: [{ numeric: ['>=', 60] }] } },
  tags: ['age'],
  includePresent: true,
};

function quote(word: string): string {
  return /^[\w./:-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/** How another terminal, in any directory, runs this same Weir. */
function weirCommand(): string {
  if (existsSync(join(PACKAGE_ROOT, 'infra/checkout')))
    return `cd ${quote(PACKAGE_ROOT)} && npm run -s weir --`;
  return process.argv[1].includes('node_modules') ? quote(process.argv[1]) : 'weir';
}

/** Saves shell lines that subscribe and consume. The secret stays in a file, off the screen. */
export function writeInvitation(
  directory: string,
  url: string,
  account: Credentials,
): { text: string; file: string } {
  const secrets = join(directory, 'demo.env');
  writePrivateFile(secrets, `DEMO_LOGIN=${quote(`${account.clientId}:${account.clientSecret}`)}\n`);
  const lines = [
    `. ${quote(secrets)}`,
    `TOKEN=$(curl -sS ${url}/v1/token -u "$DEMO_LOGIN" -d grant_type=client_credentials | sed 's/.*"access_token":"\\([^"]*\\)".*/\\1/')`,
    `curl -sS ${url}/v1/subscriptions -H "Authorization: Bearer $TOKEN" -H 'Content-Type: application/json' -w '\\n' \\`,
    `  -d ${quote(JSON.stringify(SUBSCRIPTION))}`,
    `(unset ${OTHER_ACCOUNT_VARIABLES}`,
    `  ${weirCommand()} consume ${SUBSCRIPTION.id} --dir ${quote(directory)} --from-beginning --count 5)`,
  ];
  const file = join(directory, 'try-it.sh');
  writePrivateFile(file, `${lines.join('\n')}\n`);
  const text = `To subscribe and read your own matches, paste this into another terminal:\n\n${lines.join('\n')}\n`;
  return { text, file };
}
