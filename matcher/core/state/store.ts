/** Stores one piece of a checkpoint. Null deletes it. */
export type PutState = (key: string, value: Buffer | null) => void;
export type GetState = (key: string) => Buffer | undefined;
