/** It runs in a thread, as a large filter on a large document can take seconds. */
import { z } from 'zod';
import { type FilterVerdict, testFilter } from '../../shared/filter/filter-case.ts';
import { readBody } from '../http/validation.ts';

// Any value will do for either: saying what is wrong with it is the answer.
const anyJson = z.unknown().refine((value) => value !== undefined, 'is required');

export const filterTestBody = z.strictObject({ filter: anyJson, document: anyJson });

const test = (bytes: Uint8Array): FilterVerdict => testFilter(readBody(filterTestBody, bytes));

export const TASKS = { url: import.meta.url, functions: { test } };
