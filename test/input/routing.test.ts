import { describe, expect, test } from 'vitest';
import { fields, number, whole, word } from '../../src/input/fields.js';
import * as memory from '../../src/input/kernel.js';
import { withRecordReader } from '../../src/input/records.js';
import { RecordRouter } from '../../src/pipeline/record-router.js';

/** Routes a text among two formats of lines and one of documents, and lists who got what. */
async function route(text: string) {
  const got: string[] = [];
  const items: Record<string, unknown[]> = { runs: [], groups: [] };
  let mostHeld = 0;
  const lines = (name: string) => ({
    fields: fields({ [name]: word, n: number }),
    recognises: (record: any, lead: string) => record[name] === 'yes' && lead === '',
    scanner: () => ({ read: ({ n }: any, line: number) => got.push(`${name}${n}@${line}`) }),
  });
  const documents = {
    fields: whole,
    recognises: (record: any) => 'version' in record,
    longLists: { keys: ['runs', 'groups'], recognises: (item: any) => 'usage' in item },
    scanner: () => ({
      readItem: (key: string, item: unknown) => items[key].push(item),
      read: ({ version }: any, line: number) => got.push(`v${version}@${line}`),
    }),
  };
  const router = new RecordRouter('file', [lines('a'), lines('b'), documents] as any);
  await withRecordReader(router, async (reader) => {
    const bytes = Buffer.from(text);
    for (let at = 0; at < bytes.length; at += 100_003) {
      reader.push(bytes.subarray(at, at + 100_003));
      mostHeld = Math.max(mostHeld, memory.nextCell() - memory.kernel.TEXT_SPACE.value);
    }
    reader.finish();
  });
  return { got, items, torn: router.tornLines, mostHeld };
}

test('a record goes to the format that recognises it, or else to its neighbour', async () => {
  const lines = [
    '{"n":1}',
    '{"b":"yes","n":2}',
    '{"n":3}',
    '{"a":"yes","n":4}',
    '{"b":"yes","n":5}',
  ];
  expect((await route(lines.join('\n'))).got).toEqual(['b1@1', 'b2@2', 'b3@3', 'a4@4', 'b5@5']);
});

test('the items of a list are records, each at its own line', async () => {
  const { got } = await route('[\n {"a":"yes","n":1},\n 7,\n [{"b":"yes",\n"n":2}]\n]\n{"n":3}');
  expect(got).toEqual(['a1@2', 'b2@4', 'b3@7']);
});

test('a format can turn down a record that a log only quotes', async () => {
  expect((await route('12:00 DEBUG got {"a":"yes","n":1}')).got).toEqual([]);
});

describe.each([
  ['on one line', 0],
  ['pretty-printed', 2],
])('a document with long lists, %s', (_, indent) => {
  const listOf = (size: number) =>
    Array.from({ length: size }, (__, usage) => ({ usage, note: 'é],{'.repeat(200) }));
  const lists = { groups: listOf(3000), runs: listOf(9000) };
  const text = JSON.stringify({ ...lists, version: 1 }, undefined, indent);

  test('gives each item once and in order, and is never held whole', async () => {
    const { got, items, mostHeld } = await route(`${text}\n{"a":"yes","n":1}`);
    expect(got).toEqual(['v1@1', `a1@${text.split('\n').length + 1}`]);
    expect(items).toEqual(lists);
    expect(mostHeld).toBeLessThan(text.length / 2);
  });

  test('is torn if it is cut', async () => {
    expect(await route(text.slice(0, -5000))).toMatchObject({ got: [], torn: [1] });
  });
});

test('the lists of a small document come item by item too', async () => {
  const { items } = await route('{"version":1,"runs":[{"usage":1},{"usage":2}]}');
  expect(items).toEqual({ runs: [{ usage: 1 }, { usage: 2 }], groups: [] });
});
