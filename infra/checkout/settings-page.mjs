import { readFileSync, writeFileSync } from 'node:fs';
import { settingsTables } from '../../dist/infra/cli/settings-page.js';

const PAGE = new URL('../../docs/configuration.md', import.meta.url);

const [introduction] = readFileSync(PAGE, 'utf8').split('\n## ');
writeFileSync(PAGE, `${introduction}\n${settingsTables()}\n`);
