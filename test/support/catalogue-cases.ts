/** A short story for each of the catalogue's sources, and all that each scenario must make of it. */
import { execFile } from 'node:child_process';
import { CATALOGUE_FILES } from '../../infra/catalogue/catalogue.ts';
import { readPlan } from '../../infra/plans/read-plan.ts';
import { WEIR_MAIN } from './stack.ts';

/** Twenty minutes before a day ends, and a day before a month does. */
const START_MS = Date.parse('2024-04-29T23:40:00Z');
const DAY = 86_400;
const at = (seconds) => new Date(START_MS + seconds * 1000).toISOString();

export const CELLS = 'cell,lon,lat\npier,10,50\ntown,10.1,50\n';
export const TAGS = 'msisdn,allowanceMb\nann,1000\nbob,5000\n';

const STAMPS = {
  signalling: (seconds) => ({ ts: START_MS + seconds * 1000 }),
  calls: (seconds) => ({ endedAt: at(seconds) }),
  usage: (seconds) => ({ ratedAt: at(seconds).slice(0, 19).replace(/\D/g, '') }),
  balances: (seconds) => ({ ts: START_MS / 1000 + seconds }),
};

const seen = (cell, rat, model, more = {}) => ({ cell, procedure: 'update', rat, model, ...more });
const served = (roaming, region, country = 'Atlantis') => ({ roaming, region, country });
const data = (megabytes, more = {}) => ({ service: 'data', megabytes, ...more });
const prepaid = (balance) => ({ billing: 'prepaid', balance, overdue: 0, status: 'active' });
const postpaid = (overdue, status) => ({ billing: 'postpaid', balance: 0, overdue, status });
const paid = (purpose, succeeded = true) => ({ purpose, amount: 20, succeeded });

/** Rows of seconds, subject and fields. No subject has two events in one second. */
const STORIES = {
  signalling: [
    [0, 'ann', seen('town', '4G', 'Heron', { procedure: 'attach', cause: 'power-on', imsi: '001010001' })],
    [5, 'cat', seen('pier', '4G', 'Pike')],
    [10, 'ann', seen('pier', '5G', 'Heron')],
    [20, 'bob', seen('pier', '4G', 'Otter', { procedure: 'attach', cause: 'coverage' })],
    [30, 'bob', seen('town', '3G', 'Otter')],
    // A hop to the next tower and back, within the grace.
    [40, 'ann', seen('town', '5G', 'Heron')],
    [50, 'ann', seen('pier', '5G', 'Heron')],
    [60, 'bob', seen('town', '4G', 'Otter', { procedure: 'detach', cause: 'coverage' })],
    [400, 'ann', seen('town', '5G', 'Heron', { procedure: 'detach', cause: 'power-off' })],
    [500, 'bob', seen('town', '4G', 'Reed')],
    [950, 'bob', seen('town', '4G', 'Reed')],
  ],
  registrations: [
    [0, 'ann', served('none', 'Lakeside')],
    [1, 'vic', served('inbound', 'Lakeside')],
    [2, 'bob', served('international', 'North Thule', 'Thule')],
    [10, 'ann', served('outbound', 'Highmoor')],
    [11, 'vic', served('inbound', 'Lakeside')],
    [12, 'bob', served('international', 'South Thule', 'Thule')],
    [20, 'ann', served('outbound', 'Highmoor')],
    [21, 'vic', served('none', 'Saltmarsh')],
    [22, 'bob', served('international', 'North Avalon', 'Avalon')],
    [30, 'ann', served('none', 'Lakeside')],
    [31, 'vic', served('inbound', 'Lakeside')],
    [40, 'ann', served('outbound', 'Highmoor')],
  ],
  calls: [
    [0, 'ann', { direction: 'outgoing', answered: false, seconds: 0 }],
    [90, 'ann', { direction: 'outgoing', answered: true, seconds: 75 }],
  ],
  orders: [
    [0, 'ann', { product: 'data-pack', state: 'submitted' }],
    [1, 'bob', { product: 'data-pack', state: 'failed' }],
    [5, 'ann', { product: 'data-pack', state: 'completed' }],
  ],
  usage: [
    [0, 'ann', data(300)],
    [1, 'bob', data(400, { zeroRated: false })],
    [2, 'ann', { service: 'voice', minutes: 6 }],
    [3, 'cat', data(9000)],
    [10, 'ann', data(200, { zeroRated: true })],
    [20, 'ann', data(400, { zeroRated: false })],
    [1300, 'bob', data(450)],
    [1310, 'ann', data(100)],
    [1320, 'ann', { service: 'voice', minutes: 4 }],
    [1330, 'bob', { service: 'voice', minutes: 9 }],
    [DAY + 1300, 'bob', { service: 'voice', minutes: 9 }],
    [DAY + 1310, 'ann', data(850)],
  ],
  balances: [
    [0, 'ann', prepaid(30)],
    [1, 'bob', postpaid(50, 'active')],
    [2, 'cat', postpaid(20, 'suspended')],
    [10, 'ann', prepaid(10)],
    [11, 'bob', postpaid(80, 'active')],
    [20, 'ann', prepaid(9.5)],
    [21, 'bob', postpaid(90, 'suspended')],
    [30, 'ann', prepaid(4)],
    [31, 'bob', postpaid(90, 'suspended')],
    [41, 'bob', postpaid(0, 'active')],
  ],
  payments: [
    [0, 'ann', paid('recharge')],
    [1, 'bob', paid('bill', false)],
    [2, 'cat', paid('recharge')],
    [10, 'ann', paid('recharge', false)],
    [11, 'bob', paid('bill')],
    [20, 'ann', paid('recharge')],
    [1300, 'cat', paid('recharge')],
  ],
  accounts: [
    [0, 'ann', { operation: 'open', plan: 'Brook' }],
    [1, 'bob', { operation: 'change-plan', plan: 'Ocean' }],
    [10, 'ann', { operation: 'service', business: 'sim-swap', plan: 'Brook' }],
    [20, 'ann', { operation: 'change-plan', plan: 'River' }],
    [30, 'ann', { operation: 'change-plan', plan: 'River' }],
    [40, 'ann', { operation: 'port-out', plan: 'River' }],
    [41, 'bob', { operation: 'close', plan: 'Ocean' }],
  ],
};

/** `of` is the second of the event that the match carries, where that is not the match's own. */
const visit = (entered, lastSeen, more = {}) => ({
  of: entered,
  fence: 'lake',
  visit: { enteredAt: at(entered), lastSeenAt: at(lastSeen), ...more },
});
const was = (previous) => ({ previous });
const fences = ['lake'];

/** By scenario: a subscription's params, then its matches as seconds, subject and the rest of `data`. */
const CASES = {
  'area-enter': [{ fences }, [5, 'cat', visit(5, 5)], [10, 'ann', visit(10, 10)], [20, 'bob', visit(20, 20)]],
  'area-dwell': [{ fences, seconds: 300 }, [305, 'cat', visit(5, 5)], [310, 'ann', visit(10, 50)]],
  'area-exit': [
    { fences },
    [90, 'bob', visit(20, 20, { reason: 'left', leftAt: at(30) })],
    [460, 'ann', visit(10, 50, { reason: 'left', leftAt: at(400) })],
    [905, 'cat', visit(5, 5, { reason: 'silence' })],
  ],
  'network-change': [{}, [10, 'ann', was({ rat: '4G' })]],
  'terminal-change': [{}, [500, 'bob', was({ model: 'Otter' })]],
  'power-on': [{}, [0, 'ann']],
  'power-off': [{}, [400, 'ann']],
  'long-silence': [{ seconds: 500 }, [505, 'cat', { of: 5 }], [900, 'ann', { of: 400 }]],
  'roaming-in': [{}, [1, 'vic'], [31, 'vic', was({ roaming: 'none' })]],
  'roaming-out': [{}, [10, 'ann', was({ region: 'Lakeside' })], [40, 'ann', was({ region: 'Lakeside' })]],
  'international-roaming': [{}, [2, 'bob'], [22, 'bob', was({ country: 'Thule' })]],
  'roaming-return': [{}, [30, 'ann', was({ roaming: 'outbound' })]],
  'voice-call': [{}, [90, 'ann']],
  'product-order': [{}, [5, 'ann']],
  'data-used': [
    { value: 500 },
    [3, 'cat', { total: 9000 }],
    [10, 'ann', { total: 500 }],
    [DAY + 1310, 'ann', { total: 850 }],
  ],
  'allowance-used': [
    { value: { tag: 'allowanceMb', times: 0.8 } },
    [1310, 'ann', { total: 800 }],
    [DAY + 1310, 'ann', { total: 850 }],
  ],
  'voice-used': [{ value: 10 }, [1320, 'ann', { total: 10 }]],
  'low-balance': [{ value: 10 }, [20, 'ann', was({ balance: 10 })]],
  arrears: [{ value: 50 }, [11, 'bob', was({ overdue: 50 })]],
  suspension: [{}, [2, 'cat'], [21, 'bob', was({ status: 'active' })]],
  'new-customer': [{}, [0, 'ann']],
  recharge: [{}, [0, 'ann'], [2, 'cat'], [20, 'ann'], [1300, 'cat']],
  'frequent-recharge': [{ value: 2 }, [20, 'ann', { total: 2 }]],
  payment: [{}, [11, 'bob']],
  'plan-change': [{}, [1, 'bob'], [20, 'ann', was({ plan: 'Brook' })]],
  'business-handled': [{}, [10, 'ann']],
  'port-out': [{}, [40, 'ann']],
  'account-closed': [{}, [41, 'bob']],
};

const families = await Promise.all(CATALOGUE_FILES.map(readPlan));
export const CATALOGUE = {
  sources: Object.assign({}, ...families.map(({ sources }) => sources)),
  scenarios: Object.assign({}, ...families.map(({ scenarios }) => scenarios)),
};
export const FAMILY_SIZES = families.map(({ scenarios }) => Object.keys(scenarios).length);

const mapValues = (object, convert) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, convert(value, key)]));

/** The records of each source. */
export const RECORDS = mapValues(STORIES, (rows, source) =>
  rows.map(([seconds, msisdn, fields]) => ({
    msisdn,
    ...(STAMPS[source]?.(seconds) ?? { time: at(seconds) }),
    ...fields,
  })),
);

/** A subscription to each scenario, under the scenario's id. */
export const CASE_PLAN = {
  fences: {
    lake: { circle: { lon: 10, lat: 50, radiusMeters: 500 }, graceSeconds: 60, silenceSeconds: 900 },
  },
  subscriptions: mapValues(CASES, ([params], scenario) => ({ scenario, params, channel: 'cases' })),
};

export const EXPECTED = mapValues(CASES, ([, ...matches], scenario) =>
  matches.map(([seconds, subject, { of = seconds, ...rest } = {}]) => {
    const story = STORIES[CATALOGUE.scenarios[scenario].source];
    const [, , { cell: _cell, ...event }] = story.find((row) => row[0] === of && row[1] === subject);
    const data = { subscription: scenario, event, tags: {}, ...rest };
    return { type: `weir.${scenario}`, subject, time: at(seconds), data };
  }),
);

/** Runs the built command. */
export function runWeir(args, env = {}) {
  return new Promise((resolve) => {
    const options = { env: { ...process.env, ...env }, timeout: 90_000 };
    execFile(process.execPath, [WEIR_MAIN, ...args], options, (error, stdout, stderr) =>
      resolve({ code: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
    );
  });
}
