/** AlterUserScramCredentials, which kafkajs lacks. In its encoding, a list's length is written plus one. */
import { pbkdf2, randomBytes } from 'node:crypto';
import { promisify } from 'node:util';
import { Decoder, Encoder, type Exchange } from './kafkajs-internals.ts';

const SCRAM_SHA_512 = 2;
const ITERATIONS = 4096;
const NO_TAGS = 0;

type Answer = { errorCode: number; errorMessage: string | null };

async function decode(payload: Buffer): Promise<Answer> {
  const decoder = new Decoder(payload);
  decoder.forward(6); // the header's tags, throttle time, the length of a list of one
  decoder.readUVarIntString(); // user
  return { errorCode: decoder.readInt16(), errorMessage: decoder.readUVarIntString() };
}

/** Sets a user's password, or deletes the user if it is null. */
export function scramRequest(user: string, password: string | null): Exchange<Answer> {
  async function encode(): Promise<Encoder> {
    // These tags end the header, which kafkajs writes only in its older form.
    const encoder = new Encoder().writeUVarInt(NO_TAGS);
    if (password === null) {
      encoder.writeUVarInt(2).writeUVarIntString(user).writeInt8(SCRAM_SHA_512).writeUVarInt(NO_TAGS);
      encoder.writeUVarInt(1); // no upsertions
    } else {
      const salt = randomBytes(32);
      const saltedPassword = await promisify(pbkdf2)(password, salt, ITERATIONS, 64, 'sha512');
      encoder.writeUVarInt(1); // no deletions
      encoder.writeUVarInt(2).writeUVarIntString(user).writeInt8(SCRAM_SHA_512).writeInt32(ITERATIONS);
      encoder.writeUVarIntBytes(salt).writeUVarIntBytes(saltedPassword).writeUVarInt(NO_TAGS);
    }
    return encoder.writeUVarInt(NO_TAGS);
  }
  const request = { apiKey: 51, apiVersion: 0, apiName: 'AlterUserScramCredentials', encode };
  return { request, response: { decode } };
}
