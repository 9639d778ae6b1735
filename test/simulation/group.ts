import { assign, unitKey } from '../../shared/kafka/assignor.ts';

/**
 * A group coordinator, with the real assignor. What it tells a member arrives as that member's timer, so a
 * frozen member goes on believing that it owns what has been given to another: a zombie.
 */
export class Group {
  #members = new Set();
  #nextId = 0;
  #isScheduled = false;

  constructor(world, broker) {
    this.world = world;
    this.broker = broker;
  }

  join(options) {
    const member = { options, process: this.world.current, held: new Map(), releasing: new Set() };
    this.#admit(member);
    return {
      rejoin: () => this.#schedule(),
      confirm: (unit) =>
        this.broker.call((answer) =>
          answer(() => this.#members.has(member) && member.held.has(unitKey(unit))),
        ),
      leave: async () => {
        member.isLeaving = true;
        await Promise.all([...member.held.values()].map((unit) => options.onRevoked(unit, 'handover')));
        this.#members.delete(member);
        this.#schedule();
      },
    };
  }

  /** The process has missed its heartbeats. It hears of that `noticeMs` after it next runs. */
  expel(process, noticeMs) {
    const member = [...this.#members].find((each) => each.process === process);
    if (member === undefined) return;
    this.#members.delete(member);
    this.#schedule();
    this.world.after(0, process, () =>
      this.world.after(noticeMs, process, async () => {
        if (member.isLeaving) return;
        const units = [...member.held.values()];
        member.held = new Map();
        member.releasing = new Set();
        await Promise.all(units.map((unit) => member.options.onRevoked(unit, 'lost')));
        if (!member.isLeaving) this.#admit(member);
      }),
    );
  }

  #admit(member) {
    member.id = `member-${this.#nextId++}`;
    this.#members.add(member);
    this.#schedule();
  }

  #schedule() {
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    this.world.after(this.world.random.between(10, 600), null, () => this.#rebalance());
  }

  #rebalance() {
    this.#isScheduled = false;
    const members = [...this.#members];
    const assignments = assign(
      members.map(({ id, options, held }) => ({
        id,
        resources: options.resources(),
        lastResortFor: options.lastResortFor?.(),
        claims: [...held.values()],
        generation: 1,
      })),
    );
    for (const member of members.filter(({ isLeaving }) => !isLeaving)) {
      const { held, releasing, options, process } = member;
      const wanted = new Map(assignments.get(member.id).units.map((unit) => [unitKey(unit), unit]));
      const tell = (run) =>
        this.world.after(1, process, () => member.held === held && !member.isLeaving && run());
      for (const [key, unit] of held) {
        if (wanted.has(key) || releasing.has(key)) continue;
        releasing.add(key);
        tell(async () => {
          await options.onRevoked(unit, 'handover');
          held.delete(key);
          releasing.delete(key);
          this.#schedule();
        });
      }
      for (const [key, unit] of wanted) {
        if (held.has(key)) continue;
        held.set(key, unit);
        tell(() => held.has(key) && !releasing.has(key) && options.onAssigned(unit));
      }
    }
  }
}
