/** What the billing and customer systems see of a person in one step. */
import type { Report } from './network-feeds.ts';
import { LAST_DAY, type Moment, STEPS_PER_DAY } from './routine.ts';

const CHANNELS = ['app', 'app', 'shop', 'phone'];
const PLANS = ['Pebble', 'Brook', 'River', 'Ocean'];
const BUSINESSES = ['sim-swap', 'invoice', 'address-change', 'complaint'];
const PRODUCTS = [
  { product: 'data-pack', price: 5 },
  { product: 'roaming-pass', price: 12 },
  { product: 'video-bundle', price: 9 },
];
const PLAN_DAYS = 16;
const TOP_UP_DAYS = 2;
const BILL_DAYS = 4;
const STEPS_PER_BALANCE = 15;

export function* businessReports(moment: Moment): Generator<Report> {
  if (moment.person.isVisitor) return;
  yield* operations(moment);
  yield* orders(moment);
  if (moment.step % STEPS_PER_BALANCE === 0)
    yield* moment.person.isPrepaid ? prepaid(moment) : postpaid(moment);
}

function* operations({ person, day, step, lifeDay, now }: Moment): Generator<Report> {
  const plan = PLANS[(person.index + Math.floor(day / PLAN_DAYS)) % PLANS.length];
  const customerId = `C${person.index}-${day - lifeDay}`;
  const account = { plan, channel: now.pick('channel', CHANNELS), customerId };
  if (step === 0 && day % PLAN_DAYS === 0) {
    yield ['accounts', { operation: lifeDay === 0 ? 'open' : 'change-plan', ...account }];
  } else if (lifeDay === LAST_DAY && step === STEPS_PER_DAY - 1) {
    yield ['accounts', { operation: now.pick('leaves by', ['port-out', 'close']), ...account }];
  } else if (now.chance('asks', 0.002)) {
    yield ['accounts', { operation: 'service', business: now.pick('business', BUSINESSES), ...account }];
  }
}

function* orders({ person, day, step, today }: Moment): Generator<Report> {
  const stepsSinceOrder = step - today.between('order step', 12, 56);
  if (!today.chance('orders', 0.15) || stepsSinceOrder < 0 || stepsSinceOrder > 1) return;
  const outcome = today.chance('order fails', 0.1) ? 'failed' : 'completed';
  const order = { ...today.pick('product', PRODUCTS), channel: today.pick('channel', CHANNELS) };
  const state = stepsSinceOrder === 0 ? 'submitted' : outcome;
  yield ['orders', { ...order, state, orderId: `O${person.index}-${day}` }];
}

function* pay({ person, day, now }: Moment, purpose: string, amount: number): Generator<Report> {
  const payment = { purpose, amount, channel: now.pick('channel', CHANNELS) };
  const reference = `P${person.index}-${day}`;
  if (now.chance('declined', 0.05)) yield ['payments', { ...payment, succeeded: false, reference }];
  yield ['payments', { ...payment, succeeded: true, reference }];
}

/** The balance runs down, and is topped up just as it is gone. */
function* prepaid(moment: Moment): Generator<Report> {
  const { person, day, step } = moment;
  const topUp = person.dice.pick('top-up', [20, 30, 50, 100]);
  const spent = ((day % TOP_UP_DAYS) + step / STEPS_PER_DAY) / TOP_UP_DAYS;
  if (spent === 0) yield* pay(moment, 'recharge', topUp);
  const standing = { balance: topUp * (1 - spent), overdue: 0, status: 'active' };
  yield ['balances', { billing: 'prepaid', ...standing, accountId: `A${person.index}` }];
}

/** A bill falls due on its second day, and an unpaid one suspends the service on its third. */
function* postpaid(moment: Moment): Generator<Report> {
  const { person, day, step } = moment;
  const billDay = day % BILL_DAYS;
  const bill = person.dice.of(day - billDay);
  const amount = bill.between('bill', 15, 120);
  const payDay = bill.chance('pays late', 0.15) ? bill.between('days late', 2, BILL_DAYS - 1) : 0;
  if (billDay === payDay && step === 0) yield* pay(moment, 'bill', amount);
  const overdue = billDay >= 1 && billDay < payDay ? amount : 0;
  const status = overdue > 0 && billDay >= 2 ? 'suspended' : 'active';
  yield ['balances', { billing: 'postpaid', overdue, status, accountId: `A${person.index}` }];
}
