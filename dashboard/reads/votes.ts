export interface Vote {
  answer: string | null;
  correct: boolean | null;
  count: number;
}

/** Counts answers as they are written, commonest first. The vote that makes a pseudo-label also pools those that are equivalent. */
export function votesOf(group: Omit<Vote, 'count'>[]): Vote[] {
  const votes: Vote[] = [];
  for (const { answer, correct } of group) {
    const vote = votes.find((other) => other.answer === answer);
    if (vote) vote.count++;
    else votes.push({ answer, correct, count: 1 });
  }
  return votes.sort((a, b) => b.count - a.count);
}
