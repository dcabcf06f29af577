/** Small pieces that several pages share. */
import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect } from 'preact/hooks';
import { collapsesLink } from '../links.js';
import { askAgain, go } from './address.js';
import { isModified, useKey } from './events.js';
import { visible } from './format.js';
import type { Reply, RunRow } from './reply.js';

interface LinkProps {
  to: string;
  children: ComponentChildren;
  class?: string;
  current?: boolean;
  shortcut?: string;
  title?: string;
}

export function Link({ to, current, shortcut, ...rest }: LinkProps): VNode {
  const follow = (event: MouseEvent): void => {
    if (isModified(event) || event.shiftKey) return;
    event.preventDefault();
    go(to);
  };
  return <a href={to} onClick={follow} aria-current={current} aria-keyshortcuts={shortcut} {...rest} />;
}

/** A button that leads somewhere, also by a key. It is greyed out when there is nowhere to go. */
export function Step({ to, shortcut, children }: Omit<LinkProps, 'to'> & { to: string | null }): VNode {
  useKey(to === null ? undefined : shortcut, () => to && go(to));
  if (to === null) return <span class="button disabled">{children}</span>;
  return (
    <Link class="button" to={to} shortcut={shortcut}>
      {children}
    </Link>
  );
}

interface HeadingProps {
  title: string;
  /** The page above this one. */
  within?: { title: string; link: string };
  beside?: ComponentChildren;
  children?: ComponentChildren;
}

/** Also names the browser's tab. Its children are the page's actions. */
export function Heading({ title, within, beside, children }: HeadingProps): VNode {
  useLayoutEffect(() => {
    document.title = [title, within?.title, 'cohort'].filter(Boolean).join(' · ');
  });
  useKey('u', () => go(within?.link ?? '/'));
  return (
    <div class="heading">
      {within && (
        <Link class="within" to={within.link}>
          {within.title}
        </Link>
      )}
      <h1>{visible(title)}</h1>
      {beside}
      <div class="actions">{children}</div>
    </div>
  );
}

/** Shows a reply's data once there is some, and its error if there is one. */
export function Loaded<Data>({
  reply,
  children,
}: {
  reply: Reply<Data>;
  children: (data: Data) => ComponentChildren;
}): VNode {
  return (
    <div class="loaded" aria-busy={reply.stale}>
      {reply.error && (
        <div class="notice bad line">
          <p role="alert">
            <Prose text={reply.error} />
          </p>
          <button onClick={askAgain}>Try again</button>
        </div>
      )}
      {reply.data !== undefined && children(reply.data)}
    </div>
  );
}

interface SplitTabsProps {
  splits: string[];
  shown?: string;
  linkTo: (split: string) => string;
}

export function SplitTabs({ splits, shown, linkTo }: SplitTabsProps): VNode {
  return (
    <nav class="tabs" aria-label="Split">
      {splits.map((split) => (
        <Link to={linkTo(split)} current={split === shown}>
          {split}
        </Link>
      ))}
    </nav>
  );
}

export function Status({ status }: { status: string }): VNode {
  return <span class={`pill status ${status}`}>{status}</span>;
}

export function RunStatus({ run }: { run: RunRow }): VNode {
  return (
    <>
      <Status status={run.status} /> {run.collapsed && <CollapsePill runs={[run]}>collapse</CollapsePill>}
    </>
  );
}

/** Leads to the evidence of these runs' collapses. */
export function CollapsePill({ runs, children }: { runs: RunRow[]; children: ComponentChildren }): VNode {
  return (
    <Link class="pill bad" to={collapsesLink(runs.map(({ name }) => name))}>
      {children}
    </Link>
  );
}

/** A message that was written for a terminal too, where `backticks` mark a command or a key. */
export function Prose({ text }: { text: string }): VNode {
  const pieces = visible(text).split(/(?<!`)`([^`\n]+)`(?!`)/);
  return <>{pieces.map((piece, index) => (index % 2 ? <code>{piece}</code> : piece))}</>;
}

export function Progress({ done, of }: { done: number; of: number }): VNode {
  return (
    <>
      <progress value={done} max={of} aria-hidden /> {done}
      <span class="muted"> / {of}</span>
    </>
  );
}

/** A heading that begins with `#` is that of a column of numbers. */
export function Table({
  name,
  headings,
  children,
}: {
  name: string;
  headings: (string | false)[];
  children: ComponentChildren;
}): VNode {
  return (
    <div class="card scrolls" role="region" aria-label={name} tabIndex={0}>
      <table>
        <thead>
          <tr>
            {headings.map(
              (heading) =>
                heading !== false && (
                  <th class={heading.startsWith('#') ? 'number' : ''}>{heading.replace(/^#/, '')}</th>
                ),
            )}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}

/** For a change: green if its interval lies above 0, and red if below. */
export function toneOf(low: number | null, high: number | null): string {
  return (low ?? 0) > 0 ? 'up' : (high ?? 0) < 0 ? 'down' : '';
}

/** Places an element from `start` to `end` along its parent, which spans `scale`. */
export function along(
  scale: { from: number; to: number },
  start: number,
  end = start,
): { left: string; width: string } {
  const share = (length: number): string => `${(100 * length) / (scale.to - scale.from || 1)}%`;
  return { left: share(start - scale.from), width: share(end - start) };
}

/** `key=value`. A line breaks within the key or before the value, so that a number stays whole. */
export function Setting({ text }: { text: string }): VNode {
  const pieces = visible(text).split(/(?<==)|(?<=\.)(?=[a-z])/);
  return <>{pieces.flatMap((piece) => [piece, <wbr />])}</>;
}
