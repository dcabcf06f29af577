/** The stretch of the x axis that the address asks for, by `from`, `to` or both. */
import type { VNode } from 'preact';
import { wholeNumberOf } from '../../typed.js';
import { amended } from '../address.js';
import { Step } from '../parts.js';
import type { Stretch } from './lines.js';

const ENDS = ['from', 'to'];

/** An end that is not given is that of `all`. */
export function stretchOf(query: URLSearchParams, all: Stretch): Stretch {
  const [from, to] = faultOf(query) === null ? endsOf(query) : [null, null];
  const start = from ?? Math.min(all.from, (to ?? Infinity) - 1);
  return { from: start, to: to ?? Math.max(all.to, start + 1) };
}

export function ShowAll({ query, children }: { query: URLSearchParams; children: string }): VNode | null {
  if (!ENDS.some((end) => query.has(end))) return null;
  const fault = faultOf(query);
  return (
    <>
      {fault !== null && (
        <p class="notice bad" role="alert">
          {fault}
        </p>
      )}
      <Step to={amended({ from: null, to: null })}>{children}</Step>
    </>
  );
}

function endsOf(query: URLSearchParams): (number | null)[] {
  return ENDS.map((end) => wholeNumberOf(query.get(end) ?? ''));
}

function faultOf(query: URLSearchParams): string | null {
  const ends = endsOf(query);
  const unread = ENDS.find((end, at) => query.has(end) && ends[at] === null);
  if (unread) return `The value of "${unread}" is wrong. Give a whole number.`;
  return (ends[0] ?? -Infinity) < (ends[1] ?? Infinity) ? null : 'Give a "from" that is less than "to".';
}
