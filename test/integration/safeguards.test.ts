/** What keeps subscribers and people safe, on one real stack. Later parts read what earlier ones leave. */
import './safeguards/quotas.ts';
import './safeguards/broadcasts.ts';
import './safeguards/rights.ts';
import './safeguards/audit.ts';
import './safeguards/admin-reach.ts';
import './safeguards/limits.ts';
import './safeguards/logs.ts';
import './safeguards/positions.ts';
import './safeguards/opt-outs.ts';
import './safeguards/growth.ts';
