import { asArray, asObject, asString, type JsonObject } from '../../json.js';
import type { CodexCode } from './gaps.js';
import { SINCE, type Header } from './header.js';

/** `upgraded`: the file has usage records, so a version of 0.153 or later resumed it. */
export function blindSpotsOf(header: Header, upgraded: boolean): CodexCode[] {
  const isSince = (first: number): boolean => upgraded || (header.version ?? Infinity) >= first;
  const makesTitles =
    header.source === 'cli' ? isSince(SINCE.titlesInTerminal) : header.source !== 'exec';
  const codes: CodexCode[] = [];
  if (header.provider === 'openai' && isSince(SINCE.prewarm)) codes.push('codex_prewarm');
  if (header.version !== undefined && header.version < SINCE.cutResponsesShow) {
    codes.push('codex_old_version');
  } else if (header.role === 'root' && header.version !== undefined && makesTitles) {
    codes.push('codex_title');
  }
  return codes;
}

export function enablesAutoReview(settings: JsonObject): boolean {
  const { approvals_reviewer: reviewer, approval_policy: policy } = settings;
  return (reviewer === 'auto_review' || reviewer === 'guardian_subagent') && policy !== 'never';
}

/** Version 0.142 names the reviewer only in a developer message. */
export function announcesAutoReview(message: JsonObject): boolean {
  return asArray(message.content).some((part) =>
    /`approvals_reviewer` is `(?:auto_review|guardian_subagent)`/.test(
      asString(asObject(part).text) ?? '',
    ),
  );
}
