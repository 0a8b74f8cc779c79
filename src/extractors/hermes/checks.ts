/** Checks a session's sums against its messages, its relatives and its route to the provider. */
import { countGaps } from '../../accounting/count-gaps.js';
import { cacheOf, fallsShort, isBlank, totalOf } from '../../accounting/counts.js';
import { MAIN_THREAD, type Purpose } from '../../accounting/evidence.js';
import type { Gap, Place } from '../../accounting/gaps.js';
import { setOf } from '../../accounting/measures.js';
import { sortedUnique, sumBy } from '../../collections.js';
import { hermesGaps, type HermesCode } from './gaps.js';
import { isSubagent, type Session, type Sum } from './records.js';

const TOOLS_WITHOUT_A_MODEL = new Set([
  'read_file',
  'write_file',
  'patch',
  'search_files',
  'terminal',
  'process',
  'todo',
  'memory',
  'clarify',
  'web_search',
  'skills_list',
  'skill_view',
  'skill_manage',
  'delegate_task',
]);
const MAX_TOOLS_NAMED = 5;
/** By default a review starts after this many tool rounds or user turns. */
const REVIEW_INTERVAL = 10;
/** A review is a short tool loop of its own. This many calls are allowed for each. */
const CALLS_PER_REVIEW = 3;
const PURPOSES: Partial<Record<HermesCode, Purpose>> = {
  compaction_uncounted: 'compaction',
  hermes_tool_may_call_model: 'other',
  hermes_title_call: 'title',
  hermes_background_review: 'review',
};
const OTHER_HARNESS = /^(?:claude|codex|gemini|opencode|openclaw|copilot|cursor|pi)(?:$|[-_])/;

/** `hermes sessions import` copies the text of another agent's session, and makes no request. */
export function isOnlyImported({ source = '', sum, transcript, stored }: Session): boolean {
  const madeCalls =
    sum.requests || transcript.replies || stored?.side.length || !isBlank(sum.counts);
  return OTHER_HARNESS.test(source) && !madeCalls;
}

export function threadOf(session: Session): string {
  return isSubagent(session) ? session.id : MAIN_THREAD;
}

/**
 * Estimates the largest request in a sum, to size a lost one. If the context grows evenly from call
 * to call, the last request has about twice the mean input.
 */
export function largestInputOf(sum: Sum, calls = sum.requests): number | undefined {
  const input = (sum.counts.input_tokens ?? 0) + cacheOf(sum.counts);
  return input > 0 ? Math.ceil((2 * input) / ((calls || 1) + 1)) : undefined;
}

/** Each rule is a condition, and the gap that follows from it. */
type Rules = (Gap | false | undefined)[];

export function checkSession(
  session: Session,
  parent: Session | undefined,
  children: readonly Session[],
): Gap[] {
  const { sum, transcript, stored, ended } = session;
  const { replies, cutReplies } = transcript;
  const rules: Rules = [
    !hasFinished(session) && requestsGap(ended ? 'ended_without_answer' : 'session_open', session),
    stored?.hasRunningSubagent && {
      ...requestsGap('subagent_running', session),
      thread: undefined,
    },
    cutReplies > 0 && requestsGap('reply_cut', session, cutReplies),
    transcript.reachedTurnLimit && requestsGap('turn_limit_summary', session),
    (replies > 0 || !!sum.requests) && isBlank(sum.counts) && sessionGap('no_usage', session),
    checkCallCounts(session),
    ...absentRelatives(session, parent, children),
    ...unsavedSideCalls(session),
    splitExceedsSum(session) && countGaps.at('inconsistent_usage', session),
  ];
  return rules.filter((gap) => typeof gap === 'object');
}

/** `ended_at` proves nothing: it is set after a failure, and left null after `chat -q`. */
function hasFinished({ transcript, endReason }: Session): boolean {
  return transcript.endsWithAnswer || endReason === 'compression';
}

export function splitExceedsSum({ sum, stored }: Session): boolean {
  return stored !== undefined && fallsShort(sum.counts, totalOf(stored.split));
}

function checkCallCounts(session: Session): Gap | undefined {
  const { sum, transcript, endReason } = session;
  const { replies, cutReplies } = transcript;
  const compactions = Math.max(transcript.compactions, Number(endReason === 'compression'));
  const summaries = sideCalls(session, 'compression');
  if (compactions > summaries) {
    const shown = `compactions ${compactions}, calls ${summaries}`;
    return requestsGap('compaction_uncounted', session, compactions - summaries, shown);
  }
  if (sum.requests === replies) return undefined;
  const figures = `replies ${replies}, counted calls ${sum.requests ?? 'not stated'}`;
  const unchecked = sessionGap('calls_unchecked', session, figures);
  if (sum.requests === undefined) return unchecked;
  // Messages were undone, and the sums rightly keep what they cost.
  if (sum.requests > replies) return { ...unchecked, hides: 'occasional_calls', doubts: 'nothing' };
  // Hermes does not count cut replies either, but `reply_cut` has already allowed for those.
  const others = replies - sum.requests - cutReplies;
  const gap = requestsGap('replies_uncounted', session, others, figures);
  return others > 0 ? gap : { ...gap, hides: 'nothing', clues: undefined };
}

function absentRelatives(
  session: Session,
  parent: Session | undefined,
  children: readonly Session[],
): Rules {
  const { id, parentId, endReason } = session;
  const tasks = session.transcript.tasksDelegated;
  const subagents = children.filter((child) => child.delegatedBy === id).length;
  const hasParent = parentId !== undefined || isSubagent(session);
  const hasSuccessor = endReason === 'compression' || endReason === 'branched';
  const absent = (figures: string): Gap => sessionGap('session_absent', session, figures);
  return [
    hasParent && !parent && absent(`parent ${parentId ?? 'deleted'}`),
    subagents < tasks && absent(`tasks delegated ${tasks}, subagents found ${subagents}`),
    hasSuccessor && children.length === subagents && absent(`end reason ${endReason}`),
  ];
}

function unsavedSideCalls(session: Session): Rules {
  const { parentId, source, endReason, hasTitle, sum, transcript } = session;
  const tools = transcript.tools.filter((tool) => !TOOLS_WITHOUT_A_MODEL.has(tool));
  const names = sortedUnique(tools).slice(0, MAX_TOOLS_NAMED).join(', ');
  // Cron jobs and `hermes -z`, which closes with `agent_close`, ask for no title.
  const isChat = source !== 'cron' && (endReason !== 'agent_close' || hasTitle);
  const asksForTitle = isChat && parentId === undefined && hasFinished(session);
  const lacksTitle = asksForTitle && !sideCalls(session, 'title_generation');
  const reviews = isSubagent(session) ? 0 : Math.floor((sum.requests ?? 0) / REVIEW_INTERVAL);
  const lacksReviews = reviews > 0 && !sideCalls(session, 'background_review');
  return [
    tools.length > 0 && requestsGap('hermes_tool_may_call_model', session, tools.length, names),
    lacksTitle && { ...requestsGap('hermes_title_call', session), clues: undefined },
    lacksReviews && requestsGap('hermes_background_review', session, reviews * CALLS_PER_REVIEW),
  ];
}

function sideCalls({ stored }: Session, task: string): number {
  return sumBy(stored?.side ?? [], (row) => (row.task === task ? (row.requests ?? 0) : 0));
}

function sessionGap(name: HermesCode, session: Session, figures?: string): Gap {
  const detail = `session ${session.sharedId ?? session.id}${figures ? `: ${figures}` : ''}`;
  return hermesGaps.at(name, session, { detail });
}

/** A gap that stands for this many requests in the session's own thread and time. */
function requestsGap(name: HermesCode, session: Session, count = 1, figures?: string): Gap {
  const { sum, transcript } = session;
  const inputTokens = largestInputOf(sum, sum.requests || transcript.replies);
  const scope = { thread: threadOf(session), interval: sum.interval, purpose: PURPOSES[name] };
  return { ...sessionGap(name, session, figures), ...scope, clues: { count, inputTokens } };
}

// A side call's provider is often `auto`, and then only its URL tells which API it used.
const ANTHROPIC_API =
  /^(?:anthropic|minimax[\w-]*) |\/\/api\.anthropic\.com|\/anthropic(?:\/v1)?\/?$|\/\/api\.kimi\.com\/coding/;
const RESPONSES_API = /^(?:openai-codex|openai-api|xai[\w-]*) |\/\/chatgpt\.com\//;
const NATIVE_GEMINI = /^gemini |\/\/generativelanguage\.googleapis\.com/;
const GEMINI_AS_OPENAI = /\/openai\/?$/;
const DETAILS = ['cached_input_tokens', 'cache_write_input_tokens', 'reasoning_tokens'] as const;

/** The gaps that any of Hermes's sums has, whatever its form. */
export function checkSums(sums: readonly Sum[], place: Place): Gap[] {
  const gaps = [hermesGaps.at('hermes_discarded_replies', place)];
  for (const sum of sums) {
    const name = routeFlawOf(sum);
    if (name) gaps.push(hermesGaps.at(name, sum, { detail: sum.provider, interval: sum.interval }));
  }
  // Counters start at 0 and stay there if the provider is silent, so only a count above 0 is stated.
  const measures = setOf(DETAILS.filter((field) => sums.every((sum) => !sum.counts[field])));
  if (measures !== 0) gaps.push(hermesGaps.at('hermes_zero_unreported', place, { measures }));
  return gaps;
}

/**
 * Names what Hermes fails to read on this route. If the sum does have the count in question, then
 * this release or model reads it after all, and there is no gap.
 */
function routeFlawOf({ provider, baseUrl, task, counts }: Sum): HermesCode | undefined {
  if (provider === 'copilot-acp' || provider === 'moa') return 'route_unreliable';
  const route = `${provider} ${baseUrl}`;
  if (NATIVE_GEMINI.test(route) && !GEMINI_AS_OPENAI.test(route) && !counts.reasoning_tokens) {
    return 'route_drops_thinking';
  }
  if (counts.cached_input_tokens || counts.cache_write_input_tokens) return undefined;
  if (provider === 'bedrock') return 'route_drops_cache';
  if (task === undefined) return undefined;
  if (ANTHROPIC_API.test(route)) return 'route_drops_cache';
  return RESPONSES_API.test(route) ? 'hermes_zero_unreported' : undefined;
}
