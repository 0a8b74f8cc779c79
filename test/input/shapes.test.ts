import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { ShapeParser } from '../../src/input/shapes.js';
import { parseJson } from '../../src/json.js';

const value = fc.oneof(
  fc.constantFrom('0', '7', '-1', '1.0', '1e3', '9007199254740993', 'true', 'null'),
  fc.constantFrom('', '01', 'nope', '1 ', '[]', '{"a":1}', '"open', '1,"a":2'),
  fc.constantFrom('""', '"id-1"', '"a:b"', '"é\\n"', '"\\\\"', '"\\""', '"\\x"', '"\t"'),
  fc.string({ unit: 'binary-ascii' }).map((text) => `"${text}"`),
  fc.string({ unit: 'grapheme' }).map((text) => JSON.stringify(text)),
  fc.nat().map(String),
);
const skeleton = fc.constantFrom(
  '{"a":V,"b":{"c":V,"d":[V,V]}}',
  '{"a": V, "__proto__": V, "é\\"": V}',
  '{"2":V,"1":V,"2":V}',
  '{"a":{"b":V},"a":V,"c":V,"c":[V]}',
);

/** A line lies among others in its buffer. */
function parse(parser: ShapeParser, line: string | Buffer) {
  const bytes = Buffer.concat([Buffer.from('{"a":'), Buffer.from(line), Buffer.from('1"}')]);
  return parser.parse(bytes, 5, bytes.length - 3);
}

function parserThatKnows(...lines: string[]) {
  const parser = new ShapeParser();
  for (const line of lines) for (let n = 0; n < 64; n++) parse(parser, line);
  return parser;
}

test('gives what JSON.parse gives, whatever it has learnt', () => {
  const edits = fc.array(fc.tuple(fc.nat(3), value), { minLength: 40, maxLength: 40 });
  const property = fc.property(skeleton, skeleton, edits, (shape, other, changes) => {
    const parser = parserThatKnows(shape.replaceAll('V', '1'), other.replaceAll('V', '"x"'));
    let values = ['1', '1', '1', '1'];
    for (const [index, filling] of changes) {
      const tried = values.with(index, filling);
      const pieces = shape.split('V');
      const line = pieces.reduce((text, piece, at) => text + tried[at - 1] + piece);
      const expected = parseJson(line);
      expect(JSON.stringify(parse(parser, line)), line).toBe(JSON.stringify(expected));
      if (expected !== undefined) values = tried;
    }
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test('refuses a known line that is cut short, runs on, or is not UTF-8', () => {
  const line = '{"id":"message-1","counts":[12345,678]}';
  for (let end = 0; end < line.length; end++) {
    expect(parse(parserThatKnows(line), line.slice(0, end))).toBeUndefined();
  }
  expect(parse(parserThatKnows(line), line + line)).toBeUndefined();
  const latin1 = Buffer.from(line.replace('-1', '-é'), 'latin1');
  expect(parse(parserThatKnows(line), latin1)).toBeUndefined();
});

test('does not call JSON.parse for a shape that it has learnt', () => {
  const parser = parserThatKnows('{"id":"m1","n":1}');
  const spy = vi.spyOn(JSON, 'parse');
  onTestFinished(() => spy.mockRestore());
  const record = parse(parser, '{"id":"last","n":12345}');
  expect(spy).not.toHaveBeenCalled();
  expect(record).toEqual({ id: 'last', n: 12345 });
});
