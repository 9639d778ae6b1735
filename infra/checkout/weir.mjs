import { prepareCheckout, ROOT } from './prepare.mjs';

await prepareCheckout();

// npm runs scripts in the checkout's root, but a relative path means what it did where it was typed.
// Other scripts hand INIT_CWD down to all they start, for which it means nothing.
const { INIT_CWD, npm_lifecycle_script: script } = process.env;
if (INIT_CWD && script?.includes('infra/checkout/weir.mjs') && process.cwd() === ROOT)
  process.chdir(INIT_CWD);

await import('../../dist/infra/cli/main.js');
