/** A `token_count` that added nothing. Each needs an explanation, or it is a lost attempt. */
interface IdleCount {
  line: number;
  /** How many requests of the turn had their usage by then. */
  paidBefore: number;
  isEstimate: boolean;
  opensCompaction: boolean;
}

interface UnpaidOutput {
  line: number;
  /** The same for all the output of one response, where Codex writes it. */
  response: unknown;
  hasResult: boolean;
}

/** Checks, within one turn, that every attempt and all model output has its usage. */
export class Turn {
  /** The line of `task_started`. Old versions have no such event. */
  readonly openedAt: number | undefined;
  paidRequests = 0;
  hasRecords = false;
  hasOutput = false;
  endsOnAnswer = false;
  /** The user interrupted a tool, so no request was in flight. */
  endsOnAbortedTool = false;
  #idleCounts: IdleCount[] = [];
  #justCompacted = false;
  #unpaid: UnpaidOutput | undefined;
  #abandonedAt: number | undefined;

  constructor(openedAt?: number) {
    this.openedAt = openedAt;
  }

  paid(): void {
    this.paidRequests++;
    this.#unpaid = undefined;
    this.#justCompacted = false;
  }

  output(line: number, response: unknown, isAnswer: boolean): void {
    const unpaid = this.#unpaid;
    const isNextResponse =
      response === undefined ? unpaid?.hasResult : unpaid?.response !== response;
    if (unpaid && isNextResponse) this.#abandonedAt ??= unpaid.line;
    this.#unpaid ??= { line, response, hasResult: false };
    this.hasOutput = true;
    this.endsOnAnswer = isAnswer;
    this.endsOnAbortedTool = false;
  }

  toolResult(abortedByUser: boolean): void {
    if (this.#unpaid) this.#unpaid.hasResult = true;
    this.endsOnAnswer = false;
    this.endsOnAbortedTool = abortedByUser;
  }

  idleCount(line: number, isEstimate: boolean): void {
    const explained = isEstimate && this.#justCompacted;
    this.#justCompacted = false;
    if (explained) return;
    const paidBefore = this.paidRequests;
    this.#idleCounts.push({ line, paidBefore, isEstimate, opensCompaction: false });
  }

  /** The count just before an overflow or a usage limit is the refused request's: it was not billed. */
  refused(): void {
    if (this.#idleCounts.at(-1)?.paidBefore === this.paidRequests) this.#idleCounts.pop();
  }

  compacted(locally: boolean): void {
    const last = this.#idleCounts.at(-1);
    if (last?.isEstimate && last.paidBefore === this.paidRequests) this.#idleCounts.pop();
    else this.#justCompacted = true;
    const opener = this.#idleCounts.at(-1);
    if (locally && opener?.paidBefore === this.paidRequests - 1) opener.opensCompaction = true;
  }

  /** Where `countsOpenResponses`, each paid request may have one idle count before it. */
  lostAttemptLine(countsOpenResponses: boolean): number | undefined {
    if (countsOpenResponses) return this.#idleCounts[this.paidRequests]?.line;
    return this.#idleCounts.find((count) => !count.opensCompaction)?.line;
  }

  get unpaidOutputLine(): number | undefined {
    return this.#abandonedAt ?? this.#unpaid?.line;
  }
}
