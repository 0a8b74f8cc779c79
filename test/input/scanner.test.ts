/**
 * The kernel is a parser of our own, so it is held to `JSON.parse`. `npm run fuzz` runs the same
 * comparisons for much longer; `FUZZ_SEED` moves them to other cases.
 */
import { isDeepStrictEqual } from 'node:util';
import { beforeEach, describe, expect, test } from 'vitest';
import * as f from '../../src/input/fields.js';
import * as memory from '../../src/input/kernel.js';
import { withRecordReader, type RecordSink } from '../../src/input/records.js';
import { declaration, jsonText, mutated, seeded, type Random } from './json-cases.js';

const ROUNDS = Number(process.env.FUZZ_ROUNDS ?? 150);
const SEED = Number(process.env.FUZZ_SEED ?? 1);
const TIMEOUT = 60_000 + ROUNDS * 100;
const MIB = 2 ** 20;

/** What a reader makes of these chunks: `[line, value]`, or `[line, 'torn']`, or `[line, 'text']`. */
async function readAll(
  chunks: (string | Buffer)[],
  declared: f.Field<any> = f.whole,
  copy = (it: any) => it,
) {
  const events: [number, unknown][] = [];
  const sink: RecordSink = {
    expected: declared,
    record: (record, line) => events.push([line, copy(record.read(declared))]),
    torn: (line) => events.push([line, 'torn']),
    text: (_, line) => events.push([line, 'text']),
  };
  await withRecordReader(sink, async (reader) => {
    for (const chunk of chunks) reader.push(Buffer.from(chunk));
    reader.finish();
  });
  return events;
}

function inPieces(random: Random, bytes: Buffer): Buffer[] {
  const pieces = [];
  for (let at = 0; at < bytes.length;) pieces.push(bytes.subarray(at, (at += 1 + random(300))));
  return pieces;
}

function* rounds() {
  for (let round = 0; round < ROUNDS; round++) {
    // Plans are never freed, and no real audit has this many.
    if (round % 50 === 0) memory.startKernel(true);
    const seed = SEED * 1_000_000 + round;
    yield { random: seeded(seed), seed: `seed ${seed}` };
  }
}

function parses(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

beforeEach(() => memory.startKernel());

describe('against JSON.parse', () => {
  test(
    'valid records give the same fields, however they are spelt, spaced and cut into chunks',
    async () => {
      for (const { random, seed } of rounds()) {
        const { shape, expected, copy } = declaration(random);
        const declared = f.fields(shape);
        const wanted: [number, unknown][] = [];
        let file = '';
        for (let count = 0; count < 20; count++) {
          const text = jsonText(random, [' ', '\t', '\n', '\r\n  ']);
          wanted.push([file.split('\n').length, expected(JSON.parse(text))]);
          expect(copy(declared.from(JSON.parse(text))), seed).toEqual(wanted.at(-1)![1]);
          file += text + ['\n', '\r\n', '', '\n\n\uFEFF'][random(4)];
        }
        expect(await readAll(inPieces(random, Buffer.from(file)), declared, copy), seed).toEqual(
          wanted,
        );
      }
    },
    TIMEOUT,
  );

  test(
    'a damaged line gets the same verdict, and the line after it is still read',
    async () => {
      const verdicts = new Set<boolean>();
      for (const { random, seed } of rounds()) {
        const { shape, expected, copy } = declaration(random);
        const declared = f.fields(shape);
        const unreadUntilUsed = f.either({ all: declared });
        for (let count = 0; count < 40; count++) {
          const line = mutated(random, Buffer.from(jsonText(random, [' ', '\t'])));
          const chunks = [line, '\n{}\n{}\n'];
          // The structure alone is judged, so what follows a backslash and bad UTF-8 do not count.
          const structure = line.toString('latin1').replaceAll(/\\[ -\xff]/g, '\\n');
          const events = await readAll(chunks, unreadUntilUsed, () => 'record');
          const isWhole = isDeepStrictEqual(
            events,
            [1, 2, 3].map((it) => [it, 'record']),
          );
          verdicts.add(isWhole);
          expect(isWhole, `${seed}: ${structure}`).toBe(parses(structure));
          expect(events.slice(-2), seed).toEqual([2, 3].map((it) => [it, 'record']));

          const isValid = parses(String(line)) && Buffer.from(String(line)).equals(line);
          // Parsing all of a record checks its escapes and UTF-8 too.
          const [[, read]] = await (isValid ? readAll(chunks, declared, copy) : readAll(chunks));
          if (!isValid && !isWhole) continue;
          expect(read, seed).toEqual(isValid ? expected(JSON.parse(String(line))) : 'torn');
        }
      }
      expect(verdicts.size).toBe(2);
    },
    TIMEOUT,
  );
});

describe('bounds', () => {
  test(
    'what lies past the end of the text changes nothing',
    () => {
      const start = memory.kernel.TEXT_SPACE.value;
      for (const { random, seed } of rounds()) {
        const declared = f.fields(declaration(random).shape);
        const text = Buffer.from(jsonText(random, [' ']));
        const end = start + 1 + random(text.length - 1);
        // The rest of the record lies just after the cut, where a careless read would find it.
        memory.bytes.set(text, start);
        memory.endText(end);
        expect(new f.ScannedRecord(start, declared).end, seed).toBe(memory.TORN);
        expect(memory.kernel.placeOfFailure(), seed).toBeLessThanOrEqual(end);
      }
    },
    TIMEOUT,
  );

  test('a text that ends where the memory does is scanned without a trap', async () => {
    for (const opening of ['{"a":"\\n', '{"']) {
      for (const spare of [0, 16, 255, 256]) {
        memory.startKernel(true);
        const size = memory.bytes.length - memory.kernel.TEXT_SPACE.value - spare;
        const text = Buffer.alloc(size, 'x').fill(opening, 0, opening.length);
        expect(await readAll([text], f.fields({ a: f.word }))).toEqual([[1, 'torn']]);
      }
    }
  });

  test.each(['[', '{"a":'])(
    'nesting with %s is read to 1,000 levels and refused past them',
    async (open) => {
      const nested = (levels: number) =>
        `{"a":${open.repeat(levels - 1)}0${(open === '[' ? ']' : '}').repeat(levels - 1)}}`;
      expect(await readAll([nested(1000)], f.kind)).toEqual([[1, 'object']]);
      await expect(readAll([nested(1001)], f.kind)).rejects.toThrow('over 1000 levels');
      await expect(readAll([open.repeat(MIB)], f.fields({ a: [f.kind] }))).rejects.toThrow(
        'levels',
      );
    },
  );

  test('a line past 256 MiB is refused, and its memory is given back', async () => {
    const block = Buffer.alloc(4 * MIB, 'x');
    await expect(readAll(['{"a":"', ...Array(65).fill(block)])).rejects.toThrow('over 256 MiB');
    expect(memory.bytes.length).toBeLessThan(64 * MIB);
  });

  test('a list that outgrows the memory is read whole', async () => {
    const declared = f.fields({ a: [{ b: f.count }], z: f.word });
    const text = `{"a":[${'{"b":2},'.repeat(MIB)}{"b":1}],"z":"end"}`;
    const sum = (it: any) => [it.a.reduce((all: number, { b }: any) => all + b, 0), it.z];
    expect(await readAll([text], declared, sum)).toEqual([[1, [2 * MIB + 1, 'end']]]);
  });
});

describe('strings', () => {
  const declared = f.fields({ id: f.text });
  const ids = (line: string) => readAll([Buffer.from(line, 'latin1')], declared, (it) => it.id);

  test.each(['\\x', '\\u12', '\xff'])(
    '%j tears a line only in a string that is read',
    async (bad) => {
      expect(await ids(`{"id":"a","text":"${bad}"}`)).toEqual([[1, 'a']]);
      expect(await ids(`{"id":"${bad}"}`)).toEqual([[1, 'torn']]);
    },
  );

  test(
    'a string that is read is torn exactly if it is not JSON in UTF-8',
    async () => {
      const units = [
        ...'\\\\\\u0dD8nx/\x80\x8f\x90\x9f\xa0\xbf\xc0\xc2\xe0\xed\xf0\xf4\xf5\xff',
        '\\u00e9',
      ];
      const strict = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });
      const idOrTorn = (line: string) => {
        try {
          return JSON.parse(strict.decode(Buffer.from(line, 'latin1'))).id;
        } catch {
          return 'torn';
        }
      };
      for (const { random, seed } of rounds()) {
        const lines = Array.from({ length: 100 }, () => {
          const id = Array.from({ length: 1 + random(4) }, () => units[random(units.length)]);
          return `{"id":"${id.join('')}."}`;
        });
        expect(await ids(lines.join('\n')), seed).toEqual(
          lines.map((it, at) => [at + 1, idOrTorn(it)]),
        );
      }
    },
    TIMEOUT,
  );

  test('a control byte tears a line wherever it lies in an unread string', async () => {
    for (let at = 0; at < 140; at++) {
      for (const [opening, control] of [
        ['', '\0'],
        ['\\n', '\x1f'],
        ['\\"', '\\\t'],
      ]) {
        const text = `${opening}${'x'.repeat(at)}${control}${'x'.repeat(140)}`;
        expect(await ids(`{"id":"a","text":"${text}"}`)).toEqual([[1, 'torn']]);
      }
    }
  });
});

describe('numbers and pairs', () => {
  test('a number of any length, with its point anywhere, is the one that JSON.parse gives', async () => {
    const random = seeded(SEED);
    const numbers = Array.from({ length: 3000 }, () => {
      const digits = Array.from({ length: 1 + random(19) }, () => 1 + random(9)).join('');
      const point = 1 + random(digits.length);
      return point < digits.length ? `${digits.slice(0, point)}.${digits.slice(point)}` : digits;
    });
    const read = await readAll([`{"a":[${numbers}]}`], f.fields({ a: [f.number] }), (it) => it.a);
    expect(read).toEqual([[1, JSON.parse(`[${numbers}]`)]]);
  });

  test.each([
    ['"1799077514021000999"', { milliseconds: 1_799_077_514_021, nanoseconds: 999 }],
    ['1799077514021', { milliseconds: 1_799_077, nanoseconds: 514_021 }],
    ['"1799077514.021000999"', undefined],
    ['"0"', undefined],
  ])('%s as nanoseconds', async (text, time) => {
    expect(await readAll([`{"a":${text}}`], f.fields({ a: f.nanoTime }), (it) => it.a)).toEqual([
      [1, time],
    ]);
  });

  test('of the pairs with one name, the last that has a value wins', async () => {
    const declared = f.fields({ list: f.pairs('key', 'value', { a: f.wrapped(f.count) }) });
    const list = [
      { key: 'a', value: { n: 1 } },
      { value: { s: null, n: 2 }, key: 'a' },
      { key: 'a' },
      3,
    ];
    expect(await readAll([JSON.stringify({ list })], declared, (it) => it.list.a)).toEqual([
      [1, 2],
    ]);
  });
});

describe('layouts', () => {
  test.each<[string, string, unknown[]]>([
    [
      'a cut line before others',
      '{"a":\n{"b":1}\n{"b":2}',
      [
        [1, 'torn'],
        [2, { b: 1 }],
        [3, { b: 2 }],
      ],
    ],
    [
      'a damaged document',
      '{\n "a": [\n  {"b":1}\n  {"b":2}\n ]\n}\n{}',
      [
        [1, 'torn'],
        [7, {}],
      ],
    ],
    [
      'text with no newline before a record',
      'warning {"a":1}\n[INFO] x',
      [
        [1, 'text'],
        [1, { a: 1 }],
        [2, 'text'],
      ],
    ],
    ['the tail of a record', 'ens":5,"a":{"b":1}}', [[1, 'torn']]],
    [
      "Python's bare numbers",
      '{"a":[NaN,-Infinity,"\\"NaN"]}',
      [[1, { a: [Infinity, Infinity, '"NaN'] }]],
    ],
  ])('%s', async (_, text, events) => {
    expect(await readAll([text])).toEqual(events);
    expect(await readAll([...text])).toEqual(events);
  });

  test('readers that overlap do not see each other', async () => {
    const read = (id: number) => {
      const found: unknown[] = [];
      const sink = {
        expected: f.whole,
        record: (it: f.Unread) => found.push(it.whole()),
        torn() {},
        text() {},
      };
      return withRecordReader(sink, async (reader) => {
        for (const piece of ['{"id":', `${id}`, '}']) reader.push(Buffer.from(await piece));
        reader.finish();
        return found;
      });
    };
    expect(await Promise.all([read(1), read(2)])).toEqual([[{ id: 1 }], [{ id: 2 }]]);
  });
});

test('a view that outlives its record throws, and never shows the next one', async () => {
  const [[, kept]]: any = await readAll(
    ['{"a":{"b":1}}\n{"a":{"b":2}}'],
    f.fields({ a: { b: f.count } }),
    (it) => it.a,
  );
  expect(() => kept.b).toThrow('a record was kept');
});

test('a declaration that is made anew for each record is refused by name', async () => {
  const reading = readAll(['{}\n'.repeat(5000)], f.unread, (it) =>
    it.read(f.fields({ a: f.kind })),
  );
  await expect(reading.finally(() => memory.startKernel(true))).rejects.toThrow(
    'call `fields` once',
  );
});
