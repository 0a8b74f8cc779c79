/**
 * Responses, stream events and batch results, saved as a provider's API sent them. The main APIs:
 * https://developers.openai.com/api/reference, https://platform.claude.com/docs/en/api/messages and
 * https://ai.google.dev/api. A log has one record to a line:
 *
 *     {"object":"chat.completion","id":"chatcmpl-1","model":"gpt-5","created":1799064000,
 *      "usage":{"prompt_tokens":9124,"completion_tokens":57,"total_tokens":9181}}
 */
import type { Extractor } from '../extractor.js';
import { ignoreStrayText } from '../file-gaps.js';
import { batchFilesBeside } from './batch.js';
import { providerGaps } from './gaps.js';
import { linkResponses } from './link.js';
import { isProviderRecord, line, type Line } from './records.js';
import { ProviderScanner, type ProviderFacts } from './scan.js';

export const provider: Extractor<ProviderFacts, Line> = {
  name: 'provider',
  gaps: providerGaps,
  fields: line,
  recognises: isProviderRecord,
  scanner: (path) => new ProviderScanner(path),
  link: linkResponses,
  // A captured stream has its `event:` and `data:` framing between the records.
  judgeDamage: (damage, facts) => (facts.hasStreams ? ignoreStrayText(damage) : damage),
  companions: (files) =>
    files.flatMap(({ path, facts }) => (facts.isOpenAiBatch ? batchFilesBeside(path) : [])),
};
