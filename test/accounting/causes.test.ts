import { expect, test } from 'vitest';
import { mergeCauses } from '../../src/accounting/causes.js';
import type { Cause } from '../../src/accounting/gaps.js';

const cause = (code: string, measures = 1): Cause => ({
  code,
  reason: 'missing_usage',
  kind: 'loss',
  measures,
});

test('lists of causes are shared, but not kept for ever', () => {
  const merge = () => mergeCauses([cause('b'), cause('a')], [cause('b', 2)]);
  const first = merge();
  expect(merge()).toBe(first);
  for (let index = 0; index < 20_000; index++) mergeCauses([cause(`code_${index}`)]);
  expect(merge()).not.toBe(first);
  expect([first, merge()]).toEqual(Array(2).fill([cause('a'), cause('b', 3)]));
});
