import { blindSpot, defineGaps } from '../../accounting/gaps.js';
import { losses } from '../../accounting/losses.js';

export const providerGaps = defineGaps({
  provider_log_scope: blindSpot({
    hides: 'occasional_calls',
    title: 'A log of replies may lack some',
    summary: 'A log of responses has no start, no end and no trace of unanswered requests.',
    remedy: 'If it holds every response, pass --assume provider_log_scope.',
  }),
  event_without_start: losses.reword('records_missing', {
    detail: 'An Anthropic stream event belongs to no open stream: streams are mixed or cut.',
    remedy: 'Log one stream at a time, or log whole responses.',
    hides: 'request',
    reason: 'missing_usage',
  }),
  request_failed: losses.reword('attempt_lost', {
    detail: 'A request failed in a way that may have been billed.',
  }),
  repeat_unclear: losses.reword('calls_may_overlap', {
    detail: 'A response with no id appears twice: it may be one call or two.',
    remedy: 'Give each logged response an `id` of its own.',
  }),
  batch_output_absent: losses.reword('related_file_missing', {
    detail: "An OpenAI batch's error file is here, but no output file.",
    remedy: "Add the batch's output file.",
    reason: 'missing_usage',
  }),
});
