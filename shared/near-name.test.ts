import { expect, test } from 'vitest';
import { didYouMean } from './near-name.ts';

test.each([
  ['age', ['ago', 'AGE'], 'AGE'],
  ['aeg', ['age'], 'age'],
  ['home_city', ['homeCity'], 'homeCity'],
  ['pais', ['país'], 'país'],
  ['area-entr', ['area-exit', 'area-enter'], 'area-enter'],
  ['pond', ['lake'], undefined],
  ['id', ['ip'], undefined],
  ['年龄', ['性别'], undefined],
])('%s among %j is near %s', (name, candidates, near) => {
  expect(didYouMean(name, candidates)).toBe(near === undefined ? '' : `; did you mean "${near}"?`);
});
