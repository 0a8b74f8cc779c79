import { serialize, deserialize } from 'node:v8';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { fromColumn, toColumn } from '../../src/input/columns.js';
import { linkRuns } from '../../src/pipeline/link.js';
import { scanPaths } from '../../src/pipeline/scan-paths.js';
import { cases, fixture } from '../support/fixtures.js';

const crossed = <Value>(values: Value[]) =>
  fromColumn(deserialize(serialize(toColumn(values)))) as Value[];

test('any plain data arrives as it left', () => {
  const key = fc.constantFrom('a', 'b', '1', '', '"}', '\u2028', '__proto__', 'constructor');
  const value = fc.anything({ key, withMap: true, withSet: true, withBigInt: true, maxDepth: 4 });
  const repeated = fc
    .array(value)
    .map((values) => values.flatMap((it, at) => Array(1 + (at % 3)).fill(it)));
  fc.assert(
    fc.property(repeated, (values) => {
      expect(crossed(values)).toEqual(values);
    }),
    { seed: 15, numRuns: 200 },
  );
});

test('an absent count, zero and an invalid count stay apart', () => {
  const counts = [null, 0, -0, NaN, undefined, 2 ** 53 - 1, 0.5].map((input) => ({ input }));
  expect(crossed(counts)).toStrictEqual(counts);
});

test("a class's fields cross as columns, like those of a literal", () => {
  class Log {
    lines = 2;
    marks = ['a'];
  }
  expect(toColumn([new Log()]).others).toEqual([]);
  expect(crossed([new Log()])).toStrictEqual([{ lines: 2, marks: ['a'] }]);
});

test('objects with more shapes than there are tables arrive too', () => {
  const byModel = Array.from({ length: 300 }, (_, at) => ({ [`model-${at}`]: at }));
  expect(crossed(byModel)).toStrictEqual(byModel);
});

// A small input is scanned on one thread, so no other test would notice facts that share an object.
test.each(cases)('the facts of $name give the same runs after crossing', async ({ name }) => {
  const scan = () => scanPaths({ paths: [fixture(name)] });
  const [scans, again] = [await scan(), await scan()];
  expect(await linkRuns({ ...again, files: crossed(again.files) })).toEqual(await linkRuns(scans));
});
