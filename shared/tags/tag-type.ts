export const TAG_TYPES = ['string', 'number', 'string[]', 'number[]'] as const;

/** A list is an array of one value or more: an empty one is a missing tag. */
export type TagType = (typeof TAG_TYPES)[number];

/** The type of a tag's value or, if it is a list, of each of its values. */
export const itemTypeOf = (type: TagType): 'string' | 'number' =>
  type.startsWith('number') ? 'number' : 'string';

export const isListType = (type: TagType | undefined): boolean => type === 'string[]' || type === 'number[]';
