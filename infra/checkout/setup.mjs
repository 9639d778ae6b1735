import { prepareCheckout } from './prepare.mjs';

await prepareCheckout();
