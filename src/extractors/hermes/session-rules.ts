/** Checks a session's sums against its messages and its relatives. */
import { isBlank } from '../../accounting/counts.js';
import type { Gap } from '../../accounting/gaps.js';
import { compareText } from '../../collections.js';
import type { Session } from './facts.js';
import { hermesGaps, type HermesCode } from './gaps.js';

interface Relatives {
  parent: Session | undefined;
  children: readonly Session[];
}

type Rule = (session: Session, relatives: Relatives) => Gap | undefined;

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
const OTHER_HARNESS = /^(?:claude|codex|gemini|opencode|openclaw|copilot|cursor|pi)(?:$|[-_])/;
/** By default a review starts after this many tool rounds or user turns. */
const REVIEW_INTERVAL = 10;
const MAX_TOOLS_NAMED = 5;

const RULES: readonly Rule[] = [
  noFinalAnswer,
  subagentRunning,
  replyCut,
  turnLimitSummary,
  noUsage,
  (session) => compactionUncounted(session) ?? callsUnlikeReplies(session),
  parentAbsent,
  subagentsAbsent,
  successorAbsent,
  toolMayCallModel,
  titleCall,
  backgroundReview,
];

export function sessionGaps(session: Session, relatives: Relatives): Gap[] {
  return RULES.flatMap((rule) => rule(session, relatives) ?? []);
}

/** `hermes sessions import` copies the text of another agent's session, and makes no request. */
export function isOnlyImported({ source = '', sum, transcript, stored }: Session): boolean {
  const madeCalls = sum.calls || transcript.replies || stored?.side.length || !isBlank(sum.counts);
  return OTHER_HARNESS.test(source) && !madeCalls;
}

export function isSubagent({ source, delegatedBy }: Session): boolean {
  return source === 'subagent' || delegatedBy !== undefined;
}

function gap(code: HermesCode, session: Session, figures?: string): Gap {
  const detail = `session ${session.id}${figures ? `: ${figures}` : ''}`;
  return hermesGaps.at(code, session, { detail });
}

function sideCalls({ stored }: Session, task: string): number {
  const rows = stored?.side.filter((row) => row.task === task) ?? [];
  return rows.reduce((calls, row) => calls + (row.calls ?? 0), 0);
}

/** `ended_at` proves nothing: it is set after a failure, and left null after `chat -q`. */
function cameToRest({ transcript, endReason }: Session): boolean {
  return transcript.endsWithAnswer || endReason === 'compression';
}

function noFinalAnswer(session: Session): Gap | undefined {
  if (cameToRest(session)) return undefined;
  return gap(session.ended ? 'ended_without_answer' : 'session_open', session);
}

function subagentRunning(session: Session): Gap | undefined {
  return session.stored?.hasRunningSubagent ? gap('subagent_running', session) : undefined;
}

function replyCut(session: Session): Gap | undefined {
  return session.transcript.hasCutReply ? gap('reply_cut', session) : undefined;
}

function turnLimitSummary(session: Session): Gap | undefined {
  if (!session.transcript.reachedTurnLimit) return undefined;
  return gap('turn_limit_summary', session);
}

function noUsage(session: Session): Gap | undefined {
  const hadCalls = session.transcript.replies > 0 || (session.sum.calls ?? 0) > 0;
  return hadCalls && isBlank(session.sum.counts) ? gap('no_usage', session) : undefined;
}

function compactionUncounted(session: Session): Gap | undefined {
  const endedInOne = Number(session.endReason === 'compression');
  const compactions = Math.max(session.transcript.compactions, endedInOne);
  const calls = sideCalls(session, 'compression');
  if (compactions <= calls) return undefined;
  return gap('compaction_uncounted', session, `compactions ${compactions}, calls ${calls}`);
}

function callsUnlikeReplies(session: Session): Gap | undefined {
  const { calls } = session.sum;
  const { replies } = session.transcript;
  if (calls === replies) return undefined;
  const code = (calls ?? Infinity) < replies ? 'replies_uncounted' : 'calls_unchecked';
  return gap(code, session, `replies ${replies}, counted calls ${calls ?? 'not stated'}`);
}

function parentAbsent(session: Session, { parent }: Relatives): Gap | undefined {
  if (parent || (session.parentId === undefined && !isSubagent(session))) return undefined;
  return gap('session_absent', session, `parent ${session.parentId ?? 'deleted'}`);
}

function subagentsAbsent(session: Session, { children }: Relatives): Gap | undefined {
  const asked = session.transcript.tasksDelegated;
  const found = children.filter((child) => child.delegatedBy === session.id).length;
  if (found >= asked) return undefined;
  return gap('session_absent', session, `tasks delegated ${asked}, subagents found ${found}`);
}

function successorAbsent(session: Session, { children }: Relatives): Gap | undefined {
  const { endReason } = session;
  if (endReason !== 'compression' && endReason !== 'branched') return undefined;
  if (children.some((child) => child.delegatedBy !== session.id)) return undefined;
  return gap('session_absent', session, `end reason ${endReason}`);
}

function toolMayCallModel(session: Session): Gap | undefined {
  const tools = [...session.transcript.tools].filter((tool) => !TOOLS_WITHOUT_A_MODEL.has(tool));
  if (tools.length === 0) return undefined;
  const named = tools.sort(compareText).slice(0, MAX_TOOLS_NAMED);
  return gap('hermes_tool_may_call_model', session, named.join(', '));
}

/** Cron jobs and `hermes -z`, which closes with `agent_close`, ask for no title. */
function titleCall(session: Session): Gap | undefined {
  const { parentId, source, endReason, hasTitle } = session;
  if (parentId !== undefined || !cameToRest(session)) return undefined;
  if (source === 'cron' || (endReason === 'agent_close' && !hasTitle)) return undefined;
  return sideCalls(session, 'title_generation') > 0 ? undefined : gap('hermes_title_call', session);
}

function backgroundReview(session: Session): Gap | undefined {
  if (isSubagent(session) || (session.sum.calls ?? 0) < REVIEW_INTERVAL) return undefined;
  if (sideCalls(session, 'background_review') > 0) return undefined;
  return gap('hermes_background_review', session);
}
