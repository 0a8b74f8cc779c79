import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { ShapeParser } from '../../src/input/shapes.js';
import { parseJson } from '../../src/json.js';

const value = fc.oneof(
  fc.constantFrom(
    '0',
    '7',
    '-1',
    '1.0',
    '1e3',
    '9007199254740993',
    'true',
    'null',
    '01',
    'nope',
    '[]',
    '{"a":1}',
  ),
  fc.constantFrom('""', '"id-1"', '"a:b"', '"é\\n"', '"\\\\"', '"\\""', '"\\x"', '"\t"'),
  fc.nat().map(String),
);
const skeleton = fc.constantFrom(
  '{"a":V,"b":{"c":V,"d":[V,V]}}',
  '{"a": V, "__proto__": V, "é\\"": V}',
  '{"2":V,"1":V,"2":V}',
);

test('gives what JSON.parse gives, whatever it has learnt', () => {
  const values = fc.array(value, { minLength: 4, maxLength: 4 });
  const lines = fc.array(fc.tuple(skeleton, values, fc.nat(60)), { minLength: 30, maxLength: 30 });
  const property = fc.property(lines, (samples) => {
    const parser = new ShapeParser();
    for (const [shape, fillings, repeats] of samples) {
      const line = fillings.reduce((text, filling) => text.replace('V', () => filling), shape);
      const latin1 = Buffer.from(line).toString('latin1');
      const results = Array.from({ length: repeats + 1 }, () =>
        JSON.stringify(parser.parse(latin1)),
      );
      expect(new Set(results), line).toEqual(new Set([JSON.stringify(parseJson(line))]));
    }
  });
  fc.assert(property, { seed: 1, numRuns: 40 });
});

test('does not call JSON.parse for a shape that it has learnt', () => {
  const parser = new ShapeParser();
  for (let n = 0; n < 100; n++) parser.parse(`{"id":"m${n}","n":${n}}`);
  const parse = vi.spyOn(JSON, 'parse');
  onTestFinished(() => parse.mockRestore());
  const record = parser.parse('{"id":"last","n":12345}');
  expect(parse).not.toHaveBeenCalled();
  expect(record).toEqual({ id: 'last', n: 12345 });
});
