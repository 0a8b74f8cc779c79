/** Checks a session's sums against its messages, its relatives and its route to the provider. */
import { isBlank } from '../../accounting/counts.js';
import { MAIN_THREAD, type Purpose } from '../../accounting/evidence.js';
import type { Gap } from '../../accounting/gaps.js';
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
const OTHER_HARNESS = /^(?:claude|codex|gemini|opencode|openclaw|copilot|cursor|pi)(?:$|[-_])/;

/** `hermes sessions import` copies the text of another agent's session, and makes no request. */
export function isOnlyImported({ source = '', sum, transcript, stored }: Session): boolean {
  const madeCalls = sum.calls || transcript.replies || stored?.side.length || !isBlank(sum.counts);
  return OTHER_HARNESS.test(source) && !madeCalls;
}

export function threadOf(session: Session): string {
  return isSubagent(session) ? session.id : MAIN_THREAD;
}

/**
 * Estimates the largest request in a sum, to size a lost one. If the context grows evenly from call
 * to call, the last request has about twice the mean input.
 */
export function largestInputOf({ counts, calls }: Sum): number | undefined {
  const input =
    (counts.input_tokens ?? 0) +
    (counts.cached_input_tokens ?? 0) +
    (counts.cache_write_input_tokens ?? 0);
  return input > 0 ? Math.ceil((2 * input) / ((calls || 1) + 1)) : undefined;
}

export function checkSession(
  session: Session,
  parent: Session | undefined,
  children: readonly Session[],
): Gap[] {
  // `ended_at` proves nothing: it is set after a failure, and left null after `chat -q`.
  const hasFinished = session.transcript.endsWithAnswer || session.endReason === 'compression';
  return [
    ...(hasFinished
      ? []
      : [requestsGap(session.ended ? 'ended_without_answer' : 'session_open', session, 1)]),
    ...uncountedCalls(session),
    ...absentRelatives(session, parent, children),
    ...unsavedSideCalls(session, hasFinished),
  ];
}

function uncountedCalls(session: Session): Gap[] {
  const { sum, transcript, stored, endReason } = session;
  const { replies, cutReplies } = transcript;
  const gaps: Gap[] = [];
  if (stored?.hasRunningSubagent)
    gaps.push({ ...requestsGap('subagent_running', session, 1), thread: undefined });
  if (cutReplies > 0) gaps.push(requestsGap('reply_cut', session, cutReplies));
  if (transcript.reachedTurnLimit) gaps.push(requestsGap('turn_limit_summary', session, 1));
  if ((replies > 0 || (sum.calls ?? 0) > 0) && isBlank(sum.counts))
    gaps.push(sessionGap('no_usage', session));

  const compactions = Math.max(transcript.compactions, Number(endReason === 'compression'));
  const summaries = sideCalls(session, 'compression');
  const figures = `replies ${replies}, counted calls ${sum.calls ?? 'not stated'}`;
  if (compactions > summaries) {
    const shown = `compactions ${compactions}, calls ${summaries}`;
    gaps.push(
      requestsGap('compaction_uncounted', session, compactions - summaries, shown, 'compaction'),
    );
  } else if (sum.calls === undefined) gaps.push(sessionGap('calls_unchecked', session, figures));
  else if (sum.calls > replies) {
    // Messages were undone, and the sums rightly keep what they cost.
    gaps.push({
      ...sessionGap('calls_unchecked', session, figures),
      hides: 'occasional_calls',
      doubts: 'nothing',
    });
  } else if (sum.calls < replies) {
    // Hermes does not count cut replies either, but `reply_cut` has already allowed for those.
    const others = replies - sum.calls - cutReplies;
    const gap = requestsGap('replies_uncounted', session, others, figures);
    gaps.push(others > 0 ? gap : { ...gap, hides: 'nothing', clues: undefined });
  }
  return gaps;
}

function absentRelatives(
  session: Session,
  parent: Session | undefined,
  children: readonly Session[],
): Gap[] {
  const { id, parentId, endReason, transcript } = session;
  const subagents = children.filter((child) => child.delegatedBy === id).length;
  const absent: string[] = [];
  if (!parent && (parentId !== undefined || isSubagent(session)))
    absent.push(`parent ${parentId ?? 'deleted'}`);
  if (subagents < transcript.tasksDelegated) {
    absent.push(`tasks delegated ${transcript.tasksDelegated}, subagents found ${subagents}`);
  }
  if ((endReason === 'compression' || endReason === 'branched') && children.length === subagents) {
    absent.push(`end reason ${endReason}`);
  }
  return absent.map((figures) => sessionGap('session_absent', session, figures));
}

function unsavedSideCalls(session: Session, hasFinished: boolean): Gap[] {
  const { parentId, source, endReason, hasTitle, sum, transcript } = session;
  const gaps: Gap[] = [];
  const tools = transcript.tools.filter((tool) => !TOOLS_WITHOUT_A_MODEL.has(tool));
  if (tools.length > 0) {
    const names = sortedUnique(tools).slice(0, MAX_TOOLS_NAMED).join(', ');
    gaps.push(requestsGap('hermes_tool_may_call_model', session, tools.length, names, 'other'));
  }
  // Cron jobs and `hermes -z`, which closes with `agent_close`, ask for no title.
  const asksForTitle = source !== 'cron' && (endReason !== 'agent_close' || hasTitle);
  if (
    asksForTitle &&
    parentId === undefined &&
    hasFinished &&
    !sideCalls(session, 'title_generation')
  ) {
    gaps.push({
      ...requestsGap('hermes_title_call', session, 1, undefined, 'title'),
      clues: undefined,
    });
  }
  const reviews = isSubagent(session) ? 0 : Math.floor((sum.calls ?? 0) / REVIEW_INTERVAL);
  if (reviews > 0 && !sideCalls(session, 'background_review')) {
    gaps.push(
      requestsGap(
        'hermes_background_review',
        session,
        reviews * CALLS_PER_REVIEW,
        undefined,
        'review',
      ),
    );
  }
  return gaps;
}

function sideCalls({ stored }: Session, task: string): number {
  const rows = stored?.side.filter((row) => row.task === task) ?? [];
  return sumBy(rows, (row) => row.calls ?? 0);
}

function sessionGap(name: HermesCode, session: Session, figures?: string): Gap {
  const detail = `session ${session.sharedId ?? session.id}${figures ? `: ${figures}` : ''}`;
  return hermesGaps.at(name, session, { detail });
}

/** A gap that stands for this many requests in the session's own thread and time. */
function requestsGap(
  name: HermesCode,
  session: Session,
  count: number,
  figures?: string,
  purpose?: Purpose,
): Gap {
  const { sum, transcript } = session;
  const inputTokens = largestInputOf({ ...sum, calls: sum.calls || transcript.replies });
  const scope = { thread: threadOf(session), interval: sum.interval, purpose };
  return { ...sessionGap(name, session, figures), ...scope, clues: { count, inputTokens } };
}

// A side call's provider is often `auto`, and then only its URL tells which API it used.
const ANTHROPIC_API =
  /^(?:anthropic|minimax[\w-]*) |\/\/api\.anthropic\.com|\/anthropic(?:\/v1)?\/?$|\/\/api\.kimi\.com\/coding/;
const RESPONSES_API = /^(?:openai-codex|openai-api|xai[\w-]*) |\/\/chatgpt\.com\//;
const NATIVE_GEMINI = /^gemini |\/\/generativelanguage\.googleapis\.com/;
const GEMINI_AS_OPENAI = /\/openai\/?$/;

/** On some routes Hermes reads only part of the usage. */
export function checkRoute(sum: Sum): Gap[] {
  const name = routeFlawOf(sum);
  return name ? [hermesGaps.at(name, sum, { detail: sum.provider, interval: sum.interval })] : [];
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
