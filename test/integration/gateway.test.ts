/** One gateway on real servers. The tests play the matchers. */
import './gateway/requests.ts';
import './gateway/sources.ts';
import './gateway/fences.ts';
import './gateway/subscribers.ts';
import './gateway/subscriptions.ts';
import './gateway/edits.ts';
import './gateway/etags.ts';
import './gateway/quotas.ts';
