/** What the network sees of a person in one step. */
import type { JsonObject } from '../../shared/json.ts';
import { cellAt, pointNear } from './city.ts';
import { type Moment, positionOf, whereaboutsOf } from './routine.ts';

/** A record of a topic, but for its subject and time. */
export type Report = [topic: string, fields: JsonObject];

const HOME = { region: 'Lakeside', country: 'Atlantis' };
const REGIONS = ['Highmoor', 'Saltmarsh', 'Westreach'];
const COUNTRIES = ['Avalon', 'Lyonesse', 'Thule'];
const MODELS = ['Heron 4', 'Heron 5', 'Otter Mini', 'Otter Max', 'Pike S', 'Reed Lite'];
const PHONE_LIFE_DAYS = 20;
const HOP_METERS = 350;
const POWER_OFF_STEP = 2;
const POWER_ON_STEP = 10;

const imsiOf = ({ person }: Moment): string => `00101${String(person.index).padStart(10, '0')}`;
const sleepsSwitchedOff = ({ today }: Moment): boolean => today.chance('switched off', 0.1);

export function* networkReports(moment: Moment): Generator<Report> {
  const { person, step } = moment;
  if (step % 15 === 0) yield registration(moment);
  if (sleepsSwitchedOff(moment) && step > POWER_OFF_STEP && step < POWER_ON_STEP) return;
  if (whereaboutsOf(moment) === 'city') yield signalling(moment);
  if (!person.isVisitor) yield* traffic(moment);
}

function signalling(moment: Moment): Report {
  const { person, day, step, now } = moment;
  const position = positionOf(moment);
  // A phone that lies still is now and then served by a neighbouring tower.
  const hops = now.chance('hops', 0.2);
  const cell = cellAt(hops ? pointNear(position, HOP_METERS, now, 'hop') : position);
  const hasMoved = step > 0 && cell !== cellAt(positionOf({ ...moment, step: step - 1 }));
  const phone = person.dice.of(-1 - Math.floor(day / PHONE_LIFE_DAYS));
  const has5g = phone.chance('5G', 0.6) && Math.hypot(position.x, position.y) < 2200;

  let procedure: JsonObject = { procedure: hasMoved ? 'handover' : 'update' };
  if (sleepsSwitchedOff(moment)) {
    if (step === POWER_OFF_STEP) procedure = { procedure: 'detach', cause: 'power-off' };
    if (step === POWER_ON_STEP) procedure = { procedure: 'attach', cause: 'power-on' };
  }
  const imei = `00${phone.between('serial', 1e12, 1e13 - 1)}`;
  const device = { model: phone.pick('model', MODELS), imsi: imsiOf(moment), imei };
  return ['signalling', { cell, ...procedure, rat: has5g ? '5G' : '4G', ...device }];
}

function registration(moment: Moment): Report {
  const { person, today } = moment;
  const whereabouts = whereaboutsOf(moment);
  const homeRegion = person.isVisitor ? person.dice.pick('home region', REGIONS) : HOME.region;
  let place = { ...HOME, roaming: 'none' };
  if (person.isVisitor) {
    place = whereabouts === 'city' ? { ...HOME, roaming: 'inbound' } : { ...place, region: homeRegion };
  } else if (whereabouts === 'region') {
    place = { ...HOME, region: today.pick('region', REGIONS), roaming: 'outbound' };
  } else if (whereabouts === 'abroad') {
    const country = today.pick('country', COUNTRIES);
    place = { region: `North ${country}`, country, roaming: 'international' };
  }
  return ['registrations', { ...place, homeRegion, imsi: imsiOf(moment) }];
}

function* traffic(moment: Moment): Generator<Report> {
  const { now } = moment;
  const imsi = imsiOf(moment);
  if (now.chance('uses data', 0.1)) {
    const megabytes = Math.ceil(3000 * now.fraction('megabytes') ** 3) / 10;
    yield ['usage', { service: 'data', megabytes, zeroRated: now.chance('free', 0.15), imsi }];
  }
  if (!now.chance('calls', 0.03)) return;
  const answered = now.chance('answered', 0.75);
  const seconds = answered ? now.between('seconds', 5, 400) : 0;
  const direction = now.pick('direction', ['outgoing', 'incoming']);
  const peerType = now.pick('peer type', ['mobile', 'mobile', 'fixed', 'service']);
  const peer = `9992${now.between('peer', 1e6, 1e7 - 1)}`;
  yield ['calls', { direction, answered, seconds, peerType, peer }];
  if (answered && direction === 'outgoing') {
    yield ['usage', { service: 'voice', minutes: Math.ceil(seconds / 60), imsi }];
  }
}
