/** Two brokers on loopback with one partition, which speak just enough of Kafka's protocol to be read. */
import { once } from 'node:events';
import { createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { encodeBatch } from '../../shared/kafka/batch-encoder.ts';
import { At } from '../../shared/kafka/batch-layout.ts';
import { Code } from '../../shared/kafka/errors.ts';
import { Decoder, Encoder } from '../../shared/kafka/kafkajs-internals.ts';

const [FETCH, LIST_OFFSETS, METADATA, API_VERSIONS, OFFSET_FOR_LEADER_EPOCH] = [1, 2, 3, 18, 23];
const VERSIONS = { [FETCH]: 10, [LIST_OFFSETS]: 4, [METADATA]: 10, [OFFSET_FOR_LEADER_EPOCH]: 3 };
const NODES = [0, 1];
const NO_TAGS = 0;

export async function startMockKafka(topic) {
  /** What each broker believes, and its copy of the log: one `{ epoch, timestampMs, value }` for each offset. */
  const brokers = NODES.map(() => ({ leader: 0, epoch: 0, log: [], isDown: false, sockets: new Set() }));
  let leader = brokers[0];
  const requests = [];

  function refusal(broker, namedEpoch) {
    if (namedEpoch >= 0 && namedEpoch !== broker.epoch)
      return namedEpoch < broker.epoch ? Code.fencedLeaderEpoch : Code.unknownLeaderEpoch;
    return brokers[broker.leader] === broker ? Code.none : Code.notLeader;
  }

  /** Passes over the start of a request's list of partitions, and writes that of the answer's. */
  function onePartition(input, out) {
    input.readInt32();
    input.readString();
    input.forward(8);
    return out.writeInt32(1).writeString(topic).writeInt32(1);
  }

  const answers = {
    [API_VERSIONS](_broker, _input, out) {
      out.writeInt16(Code.none).writeInt32(Object.keys(VERSIONS).length);
      for (const [key, version] of Object.entries(VERSIONS))
        out.writeInt16(Number(key)).writeInt16(0).writeInt16(version);
      out.writeInt32(0);
    },
    [METADATA](broker, _input, out) {
      const list = (items, write) => {
        out.writeUVarInt(items.length + 1);
        for (const item of items) write(item);
      };
      out.writeUVarInt(NO_TAGS).writeInt32(0);
      list(
        NODES.filter((node) => !brokers[node].isFenced),
        (node) => {
          out.writeInt32(node).writeUVarIntString('127.0.0.1').writeInt32(servers[node].address().port);
          out.writeUVarIntString(null).writeUVarInt(NO_TAGS);
        },
      );
      out.writeUVarIntString('mock').writeInt32(0).writeUVarInt(2);
      out
        .writeInt16(Code.none)
        .writeUVarIntString(topic)
        .writeInt64(1)
        .writeInt64(1)
        .writeInt8(0)
        .writeUVarInt(2);
      out.writeInt16(Code.none).writeInt32(0).writeInt32(broker.leader).writeInt32(broker.epoch);
      for (const nodes of [NODES, [broker.leader], []]) list(nodes, (node) => out.writeInt32(node));
      out.writeUVarInt(NO_TAGS).writeInt32(0).writeUVarInt(NO_TAGS).writeInt32(0).writeUVarInt(NO_TAGS);
    },
    [LIST_OFFSETS](broker, input, out, version) {
      input.forward(5);
      onePartition(input, out.writeInt32(0));
      const errorCode = refusal(broker, version >= 4 ? input.readInt32() : -1);
      const timeMs = Number(input.readInt64());
      const offset =
        { '-1': broker.log.length, '-2': 0 }[timeMs] ??
        broker.log.findIndex(({ timestampMs }) => timestampMs >= timeMs);
      out.writeInt32(0).writeInt16(errorCode).writeInt64(-1).writeInt64(offset).writeInt32(broker.epoch);
    },
    [OFFSET_FOR_LEADER_EPOCH](broker, input, out) {
      input.forward(4);
      onePartition(input, out.writeInt32(0));
      const [errorCode, asked] = [refusal(broker, input.readInt32()), input.readInt32()];
      const upToAsked = broker.log.filter(({ epoch }) => epoch <= asked);
      out.writeInt16(errorCode).writeInt32(0);
      out.writeInt32(upToAsked.at(-1)?.epoch ?? asked).writeInt64(upToAsked.length);
    },
    async [FETCH](broker, input, out) {
      input.forward(25);
      onePartition(input, out.writeInt32(0).writeInt16(Code.none).writeInt32(0));
      const [namedEpoch, offset] = [input.readInt32(), Number(input.readInt64())];
      if (offset === broker.log.length) await sleep(20);
      const { log } = broker;
      const errorCode =
        refusal(broker, namedEpoch) || (offset > log.length ? Code.offsetOutOfRange : Code.none);
      const batches = (errorCode ? [] : log.slice(offset)).map(({ epoch, timestampMs, value }, index) => {
        const batch = encodeBatch([{ key: null, value }], timestampMs);
        batch.writeBigInt64BE(BigInt(offset + index), At.baseOffset);
        batch.writeInt32BE(epoch, At.leaderEpoch);
        return batch;
      });
      out.writeInt32(0).writeInt16(errorCode).writeInt64(log.length).writeInt64(log.length).writeInt64(0);
      out.writeInt32(0).writeBytes(Buffer.concat(batches));
    },
  };

  async function serve(broker, socket) {
    let pending = Buffer.alloc(0);
    for await (const bytes of socket) {
      pending = Buffer.concat([pending, bytes]);
      while (pending.length >= 4 && pending.length >= 4 + pending.readInt32BE(0)) {
        const input = new Decoder(pending.subarray(4));
        pending = pending.subarray(4 + pending.readInt32BE(0));
        const [key, version] = [input.readInt16(), input.readInt16()];
        const out = new Encoder().writeInt32(input.readInt32());
        input.readString();
        // There are no groups here, so their requests get no answer.
        if (broker.isDown || !answers[key]) return;
        requests.push(key);
        await answers[key](broker, input, out, version);
        socket.write(new Encoder().writeBytes(out.buffer).buffer);
      }
    }
  }

  const servers = brokers.map((broker) =>
    createServer((socket) => {
      broker.sockets.add(socket);
      // A client may hang up at any moment.
      serve(broker, socket)
        .catch(() => {})
        .finally(() => broker.sockets.delete(socket.destroy()));
    }).listen(0, '127.0.0.1'),
  );
  await Promise.all(servers.map((server) => once(server, 'listening')));

  return {
    brokers,
    addresses: servers.map((server) => `127.0.0.1:${server.address().port}`),
    epochQuestions: () => requests.filter((key) => key === OFFSET_FOR_LEADER_EPOCH).length,
    append(values) {
      leader.log.push(...values.map((value) => ({ epoch: leader.epoch, timestampMs: Date.now(), value })));
    },
    /** The other broker takes over: with the leader's log less `cutBy` records, or with the log that it last had. */
    elect({ cutBy = 0, keepsOwnLog = false, isOldLeaderTold = true } = {}) {
      const old = leader;
      leader = brokers.find((broker) => broker !== old);
      if (!keepsOwnLog) leader.log = old.log.slice(0, old.log.length - cutBy);
      const election = { leader: brokers.indexOf(leader), epoch: old.epoch + 1 };
      for (const broker of isOldLeaderTold ? brokers : [leader]) Object.assign(broker, election);
    },
    async stop() {
      for (const { sockets } of brokers) for (const socket of sockets) socket.destroy();
      await Promise.all(servers.map((server) => once(server.close(), 'close')));
    },
  };
}
