import { expect, test } from 'vitest';
import { normalize } from '../../src/accounting/normalize.js';
import { relayedReply } from '../../src/providers/langchain.js';

/** Input and output for each billed part of a message, or the status that leaves it without any. */
function read(
  model_name: string,
  [input_tokens, output_tokens, total_tokens]: number[],
  more = {},
  usage?: object,
) {
  const usage_metadata = { input_tokens, output_tokens, total_tokens, ...more };
  const data = { usage_metadata, response_metadata: { model_name, usage } };
  const { status, parts } = relayedReply({ messages: [{ data }] });
  const counts = parts.map((it) => normalize(it.counts, it.convention).counts);
  return status === 'final' ? counts.map((it) => [it.input_tokens, it.output_tokens]) : status;
}

test("a surplus in the total is Gemini's thinking, or else needs a count that explains it", () => {
  expect(read('gemini-2.5-pro', [100, 10, 140])).toEqual([[100, 40]]);
  expect(read('grok-4', [100, 10, 140], { output_token_details: { reasoning: 30 } })).toEqual([
    [100, 40],
  ]);
  expect(read('gpt-5', [100, 10, 140])).toBe('contradictory');
});

test('an output of zero is real only for Gemini, with a total that agrees', () => {
  expect(read('gemini-2.5-pro', [100, 0, 100])).toEqual([[100, 0]]);
  expect(read('gemini-2.5-pro', [100, 0, 0])).toEqual([[100, null]]);
  expect(read('gpt-5', [100, 0, 100])).toEqual([[100, null]]);
});

test("the provider's own usage wins, with the passes that are billed on top of it", () => {
  const own = {
    input_tokens: 100,
    cache_read_input_tokens: 50,
    cache_creation_input_tokens: 0,
    output_tokens: 10,
  };
  expect(read('claude', [100, 10, 110], {}, own)).toEqual([[150, 10]]);
  const iterations = [
    { ...own, type: 'compaction', input_tokens: 900 },
    { ...own, type: 'message' },
  ];
  expect(read('claude', [150, 10, 160], {}, { ...own, iterations })).toEqual([
    [150, 10],
    [950, 10],
  ]);
});

test('a part of it, as a stream leaves, does not win', () => {
  expect(read('claude', [150, 10, 160], {}, { cache_read_input_tokens: 50 })).toEqual([[150, 10]]);
});
