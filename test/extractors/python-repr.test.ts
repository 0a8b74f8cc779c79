import { expect, test } from 'vitest';
import { parseMessageRepr } from '../../src/extractors/deepagents/python-repr.js';

test.each([
  [
    `content='a' n=-1.5e-07 flags=[None, True, False]`,
    { content: 'a', n: -1.5e-7, flags: [null, true, false] },
  ],
  [
    `AIMessage(content="it's id='x'", meta={'a': {'b': []}})`,
    { content: "it's id='x'", meta: { a: { b: [] } } },
  ],
  [`content='' cost={'a': Decimal(value='1')} id='x'`, { content: '', cost: undefined, id: 'x' }],
  [
    `content='' n=12abc pair=(1, 2) id='x'`,
    { content: '', n: undefined, pair: undefined, id: 'x' },
  ],
  [
    String.raw`content=['a\\', 'it\'s "None"', "é'😀"] id='unclosed`,
    { content: [String.raw`a\\`, String.raw`it\'s "None"`, "é'😀"], id: undefined },
  ],
  [`content='' usage={'input_tokens': 1`, { content: '', usage: undefined }],
  [`content='' usage={'__proto__': {'n': 1}}`, { content: '', usage: {} }],
])('%s', (text, fields) => {
  expect(parseMessageRepr(text)).toStrictEqual(fields);
});

test('a value nested without end is no literal', () => {
  expect(parseMessageRepr(`content=${'['.repeat(100_000)}`)).toStrictEqual({ content: undefined });
});

test('a long literal in which every character needs a backslash is read whole', () => {
  const quotes = '"'.repeat(10_000);
  expect(parseMessageRepr(`content=['${quotes}']`)).toStrictEqual({ content: [quotes] });
});
