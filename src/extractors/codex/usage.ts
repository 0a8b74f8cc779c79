import { readCount, type Counts } from '../../accounting/counts.js';
import { isObject } from '../../json.js';

/** Codex's usage object, which follows the contract. Its `total_tokens` can be invented. */
export function readUsage(usage: unknown): Counts | undefined {
  if (!isObject(usage)) return undefined;
  return {
    input_tokens: readCount(usage.input_tokens),
    cached_input_tokens: readCount(usage.cached_input_tokens),
    cache_write_input_tokens: readCount(usage.cache_write_input_tokens),
    output_tokens: readCount(usage.output_tokens),
    reasoning_tokens: readCount(usage.reasoning_output_tokens),
  };
}
