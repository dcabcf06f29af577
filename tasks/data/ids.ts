/** The ids of problems: the source's own if each has a different one, and otherwise a hash of the problem. */
import { quoted } from './columns.js';
import { type Candidate, lineOf } from './dataset.js';

const HASH_CHARACTERS = 12;

/** Names the problems of one pass. */
export class Ids {
  /** Why the source's own ids cannot serve, once a row has shown it. */
  fault?: string;
  private readonly own = new Set<string>();
  private readonly repeats = new Tally();

  constructor(private readonly usesOwn: boolean) {}

  next(candidate: Candidate): string {
    const { ownId } = candidate;
    if (ownId && this.fault === undefined) this.check(ownId);
    if (ownId && this.usesOwn) return ownId.value;
    const id = candidate.fingerprint().slice(0, HASH_CHARACTERS);
    const count = this.repeats.add(parseInt(id, 16));
    return count === 1 ? id : `${id}-${count}`;
  }

  private check({ column, value, record }: NonNullable<Candidate['ownId']>): void {
    if (value !== '' && !this.own.has(value)) this.own.add(value);
    else this.fault = `${quoted(column)} is ${value ? 'repeated' : 'empty'} on ${lineOf(record)}`;
  }
}

/** Counts hashes in an open-addressed table. A Map of a million takes several times the memory and the time. */
class Tally {
  private hashes = new Float64Array(1024);
  private counts = new Uint32Array(1024);
  private size = 0;

  /** Gives how often `hash` has been added by now. */
  add(hash: number, times = 1): number {
    if (2 * this.size > this.counts.length) this.grow();
    const { hashes, counts } = this;
    const mask = counts.length - 1;
    let slot = hash & mask;
    while (counts[slot] > 0 && hashes[slot] !== hash) slot = (slot + 1) & mask;
    if (counts[slot] === 0) this.size++;
    hashes[slot] = hash;
    return (counts[slot] += times);
  }

  private grow(): void {
    const { hashes, counts } = this;
    this.hashes = new Float64Array(2 * hashes.length);
    this.counts = new Uint32Array(2 * counts.length);
    this.size = 0;
    for (let slot = 0; slot < counts.length; slot++)
      if (counts[slot] > 0) this.add(hashes[slot], counts[slot]);
  }
}
