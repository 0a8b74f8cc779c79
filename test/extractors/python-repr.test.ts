import { expect, test } from 'vitest';
import { parseMessageRepr } from '../../src/extractors/deepagents/python-repr.js';

test.each([
  [
    `content='a' id=-1.5e-07 tool_calls=[None, True, False]`,
    { content: 'a', id: -1.5e-7, tool_calls: [null, true, false] },
  ],
  [
    `AIMessage(content="it's id='x'", response_metadata={'a': {'b': []}})`,
    { content: "it's id='x'", response_metadata: { a: { b: [] } } },
  ],
  [
    `content='' usage_metadata={'a': Decimal(id='1')} id='x'`,
    { content: '', usage_metadata: undefined, id: 'x' },
  ],
  [
    `content='' name=12abc tool_calls=(1, 2) id='x'`,
    { content: '', name: undefined, tool_calls: undefined, id: 'x' },
  ],
  [
    String.raw`content=['a\\', 'it\'s "None"', "é'😀"] id='unclosed`,
    { content: [String.raw`a\\`, String.raw`it\'s "None"`, "é'😀"], id: undefined },
  ],
  [`content='' usage_metadata={'input_tokens': 1`, { content: '', usage_metadata: undefined }],
  [`content='' artifact={'id': 'a'} __proto__={'id': 'b'}`, { content: '' }],
])('%s', (text, fields) => {
  expect(parseMessageRepr(text)).toStrictEqual(fields);
});

test('a member named __proto__ lends nothing to its object', () => {
  const { usage_metadata } = parseMessageRepr(`content='' usage_metadata={'__proto__': {'n': 1}}`);
  expect((usage_metadata as { n?: number }).n).toBeUndefined();
});

test('a value nested without end is no literal', () => {
  expect(parseMessageRepr(`content=${'['.repeat(100_000)}`)).toStrictEqual({ content: undefined });
});

test('a long literal in which every character needs a backslash is read whole', () => {
  const quotes = '"'.repeat(10_000);
  expect(parseMessageRepr(`content=['${quotes}']`)).toStrictEqual({ content: [quotes] });
});
