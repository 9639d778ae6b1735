// npm runs this before it packs the checkout, and in its own clone when it installs from a git URL.
import { buildCheckout } from './prepare.mjs';

// The checkout's own install holds the build lock, and builds afterward.
if (process.env.WEIR_IS_INSTALLING === undefined) await buildCheckout();
