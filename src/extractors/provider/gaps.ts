import { defineGaps } from '../../accounting/gaps.js';

export const providerGaps = defineGaps({
  provider_log_scope: {
    reason: 'scope_unverified',
    kind: 'blind_spot',
    summary: 'A log of responses has no start, no end and no trace of unanswered requests.',
    remedy: 'If it holds every response, pass --assume provider_log_scope.',
  },
  provider_event_without_start: {
    reason: 'missing_usage',
    kind: 'loss',
    summary: 'An Anthropic stream event belongs to no open stream: streams are mixed or cut.',
    remedy: 'Log one stream at a time, or log whole responses.',
  },
  provider_repeat_unclear: {
    reason: 'scope_unverified',
    kind: 'loss',
    summary: 'A response with no id appears twice: it may be one call or two.',
    remedy: 'Give each logged response an `id` of its own.',
  },
  provider_batch_output_absent: {
    reason: 'missing_usage',
    kind: 'loss',
    summary: "An OpenAI batch's error file is here, but no output file.",
    remedy: "Add the batch's output file.",
  },
});
