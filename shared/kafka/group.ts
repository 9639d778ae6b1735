import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Logger } from 'pino';
import { keepRunning, sleep } from '../runtime/retry.ts';
import { type Assignment, assign, type Candidate, type Unit } from './assignor.ts';
import { Code, check, errorFor } from './errors.ts';
import { Holdings, type UnitListener } from './holdings.ts';
import { apis, type Exchange } from './kafkajs-internals.ts';
import type { Sockets } from './sockets.ts';
import type { Topology } from './topology.ts';

export type { Unit };

export interface GroupOptions extends UnitListener {
  groupId: string;
  sessionTimeoutMs: number;
  /** The partition count of each resource that this member knows of. */
  resources(): Record<string, number>;
  /** Those of them that any other member should have instead. */
  lastResortFor?(): string[];
}

export interface GroupMember {
  /** Says that `resources()` or `lastResortFor()` has changed. */
  rejoin(): void;
  /** Whether a fresh heartbeat shows that this member holds the unit. Rejects if there is no telling. */
  confirm(unit: Unit): Promise<boolean>;
  /** Hands over every unit, then leaves the group. */
  leave(): Promise<void>;
}

/** Carries the version of the members' messages: the coordinator refuses a member that names another. */
const PROTOCOL_NAME = 'sticky-1';
const HEARTBEAT_INTERVAL_MS = 500;
/** A restarted coordinator still knows its members, so an outage alone is slow to cost them their units. */
const SILENT_SESSIONS_UNTIL_LOST = 4;
const NO_GENERATION = -1;
const EXPELLED: readonly number[] = [Code.unknownMember, Code.illegalGeneration];
const MEMBERSHIP_CODES = [...EXPELLED, Code.rebalanceInProgress, Code.memberIdRequired];

const toBytes = (message: unknown): Buffer => Buffer.from(JSON.stringify(message));

/** A cooperative member of a classic Kafka group. Joining and heartbeating run side by side. */
export class CooperativeMember implements GroupMember {
  readonly #options: GroupOptions;
  readonly #topology: Topology;
  /** A join holds its socket until the whole group has joined. */
  readonly #sockets: { joins: Sockets; heartbeats: Sockets };
  readonly #log: Logger;
  readonly #holdings: Holdings;
  readonly #stop = new AbortController();
  #memberId = '';
  #generation = NO_GENERATION;
  #claimsGeneration = NO_GENERATION;
  #lastContactMs = performance.now();
  #joinWanted = false;
  #joining = false;
  #leaving: Promise<void> | undefined;

  constructor(
    options: GroupOptions,
    topology: Topology,
    sockets: { joins: Sockets; heartbeats: Sockets },
    log: Logger,
  ) {
    this.#options = options;
    this.#topology = topology;
    this.#sockets = sockets;
    this.#log = log;
    this.#holdings = new Holdings(options, () => this.rejoin(), log);
    this.rejoin();
    void this.#keepBeating();
  }

  rejoin(): void {
    this.#joinWanted = true;
    if (this.#joining) return;
    this.#joining = true;
    const what = `join group ${this.#options.groupId}`;
    void keepRunning({ what, signal: this.#stop.signal, log: this.#log }, async () => {
      do {
        // Releases that end together share a round.
        await nextTurn();
        this.#joinWanted = false;
        if (!(await this.#join())) this.#joinWanted = true;
      } while (this.#joinWanted);
      this.#joining = false;
    });
  }

  async confirm(unit: Unit): Promise<boolean> {
    const deadlineMs = performance.now() + this.#options.sessionTimeoutMs;
    while (this.#holdings.holds(unit)) {
      if (await this.#heartbeat()) return this.#holdings.holds(unit);
      if (performance.now() > deadlineMs) throw errorFor(Code.rebalanceInProgress, this.#options.groupId);
      // Either the units are lost by now, or a join under way is about to tell.
      await sleep(20);
    }
    return false;
  }

  leave(): Promise<void> {
    this.#leaving ??= this.#leave();
    return this.#leaving;
  }

  async #leave(): Promise<void> {
    await this.#holdings.releaseAll('handover');
    this.#stop.abort();
    const { groupId } = this.#options;
    try {
      const memberId = this.#memberId;
      if (memberId) await this.#send(this.#sockets.heartbeats, apis.leaveGroup({ groupId, memberId }));
    } catch (error) {
      this.#log.warn({ cause: String(error) }, `could not leave group ${groupId}; the session will time out`);
    }
    this.#sockets.joins.close();
    this.#sockets.heartbeats.close();
  }

  /** One round of JoinGroup and SyncGroup. False if it has to be repeated. */
  async #join(): Promise<boolean> {
    this.#stop.signal.throwIfAborted();
    const { groupId, sessionTimeoutMs } = this.#options;
    const rebalanceTimeoutMs = 2 * sessionTimeoutMs;
    const timeoutMs = rebalanceTimeoutMs + sessionTimeoutMs;
    const candidate: Omit<Candidate, 'id'> = {
      resources: this.#leaving ? {} : this.#options.resources(),
      lastResortFor: this.#options.lastResortFor?.(),
      claims: this.#holdings.claims(),
      generation: this.#claimsGeneration,
    };
    const join = apis.joinGroup({
      groupId,
      memberId: this.#memberId,
      sessionTimeout: sessionTimeoutMs,
      rebalanceTimeout: rebalanceTimeoutMs,
      protocolType: 'weir',
      groupProtocols: [{ name: PROTOCOL_NAME, metadata: toBytes(candidate) }],
    });
    const joined = await this.#send(this.#sockets.joins, join, timeoutMs);
    const { memberId, generationId, members } = joined;
    if (joined.errorCode === Code.memberIdRequired) this.#memberId = memberId;
    if (!this.#accept(joined.errorCode)) return false;
    this.#memberId = memberId;
    this.#generation = generationId;

    // Only the leader is told of the members; the others assign nothing.
    const assignments = assign(
      members.map((member) => ({ ...JSON.parse(member.memberMetadata.toString()), id: member.memberId })),
    );
    const groupAssignment = [...assignments].map(([id, share]) => ({
      memberId: id,
      memberAssignment: toBytes(share),
    }));
    const sync = apis.syncGroup({ groupId, memberId, generationId, groupAssignment });
    const synced = await this.#send(this.#sockets.joins, sync, timeoutMs);
    if (!this.#accept(synced.errorCode)) return false;
    this.#claimsGeneration = generationId;
    if (!this.#leaving) this.#holdings.apply(JSON.parse(synced.memberAssignment.toString()) as Assignment);
    return true;
  }

  /** Whether the coordinator accepted a request. Gives up every unit if it has thrown this member out. */
  #accept(errorCode: number): boolean {
    if (errorCode === Code.unknownMember) this.#memberId = '';
    if (EXPELLED.includes(errorCode)) this.#loseAll('the coordinator has dropped this member');
    return errorCode === Code.none;
  }

  #loseAll(reason: string): void {
    const { groupId } = this.#options;
    if (this.#holdings.claims().length > 0) this.#log.warn({ groupId }, `lost every assignment: ${reason}`);
    this.#generation = NO_GENERATION;
    void this.#holdings.releaseAll('lost');
    this.rejoin();
  }

  /** Whether the coordinator counts this member in the generation that it knows. */
  async #heartbeat(): Promise<boolean> {
    const { groupId } = this.#options;
    const generation = this.#generation;
    const memberId = this.#memberId;
    const request = apis.heartbeat({ groupId, memberId, groupGenerationId: generation });
    const { errorCode } = await this.#send(this.#sockets.heartbeats, request);
    // A join moves the generation on under a heartbeat's feet, so only "unknown member" counts meanwhile.
    const current = memberId === this.#memberId && generation === this.#generation;
    const counts = current && (!this.#joining || errorCode === Code.unknownMember);
    if (counts && !this.#accept(errorCode)) this.rejoin();
    return !EXPELLED.includes(errorCode);
  }

  async #keepBeating(): Promise<void> {
    const { signal } = this.#stop;
    const { groupId, sessionTimeoutMs } = this.#options;
    for (; !signal.aborted; await sleep(HEARTBEAT_INTERVAL_MS, signal)) {
      if (this.#generation === NO_GENERATION) continue;
      await this.#heartbeat().catch((error: unknown) => {
        this.#log.debug({ groupId, cause: String(error) }, 'a heartbeat failed');
        const silentMs = performance.now() - this.#lastContactMs;
        if (silentMs > SILENT_SESSIONS_UNTIL_LOST * sessionTimeoutMs) this.#loseAll(String(error));
      });
    }
  }

  /** Resolves with an answer that succeeded or that concerns membership, and rejects otherwise. */
  #send<Answer extends { errorCode: number }>(
    sockets: Sockets,
    exchange: Exchange<Answer>,
    timeoutMs = this.#options.sessionTimeoutMs,
  ): Promise<Answer> {
    const { groupId } = this.#options;
    return this.#topology.onCoordinator('group', groupId, async (address) => {
      const answer = await sockets.send(address, exchange, timeoutMs);
      if (!MEMBERSHIP_CODES.includes(answer.errorCode)) check(answer, `Group ${groupId}`);
      this.#lastContactMs = performance.now();
      return answer;
    });
  }
}
