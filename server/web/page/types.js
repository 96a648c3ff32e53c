// The API's replies, as docs/http-api.md and docs/find.md describe them. Only tsc reads this file.

/**
 * @typedef {object} Info
 * @property {string} perfetto_ui
 * @property {boolean} tokens
 * @property {'upload' | 'read' | 'admin'} scope
 *
 * @typedef {{kind: string, count: number, example: string}} Problem
 *
 * @typedef {object} Trace
 * @property {string} id
 * @property {string} source
 * @property {Record<string, string>} labels
 * @property {'open' | 'complete' | 'partial'} state
 * @property {boolean} keep
 * @property {number} packets
 * @property {number} bytes_received
 * @property {number} bytes_stored
 * @property {string | null} start_ns
 * @property {string | null} end_ns
 * @property {string} received_ns
 * @property {string} wall_offset_ns
 * @property {string} wall_offset_origin
 * @property {Problem[]} problems
 *
 * @typedef {{traces: Trace[], next: string | null}} TracePage
 *
 * @typedef {object} Activity
 * @property {boolean} exact
 * @property {number[]} bytes
 * @property {{pid: number, name: string, machine: number, events: number[]}[]} processes
 * @property {number[]} others
 *
 * @typedef {object} TraceEvent
 * @property {string} trace
 * @property {string} source
 * @property {string} ts
 * @property {string} wall_ns
 * @property {string} type
 * @property {string} [name]
 * @property {string} [track]
 * @property {number} [pid]
 * @property {number} [tid]
 * @property {string} [process]
 * @property {string} [thread]
 * @property {string} [dur]
 * @property {number | string} [value]
 * @property {string} [level]
 * @property {boolean} [late]
 * @property {number} [missed] Of a gap, which has only this and its type.
 * @property {Record<string, unknown>} [args]
 *
 * @typedef {TraceEvent & {dur: string, url: string}} Hit
 *
 * @typedef {object} Group
 * @property {Record<string, string | null>} key
 * @property {number} count
 * @property {string} total
 * @property {string} median
 * @property {string} p90
 * @property {string} p99
 * @property {string} max
 * @property {number} [over]
 * @property {{le: string, count: number}[]} histogram
 * @property {Hit} longest
 *
 * @typedef {{traces: number} & ({hits: Hit[]} | {groups: Group[], group_count: number})} Findings
 */

/**
 * @typedef {{from: bigint, to: bigint}} Span Nanoseconds. It includes `from` but not `to`.
 *
 * @typedef {object} Visit One showing of a view.
 * @property {HTMLElement} root Empty, for the view to fill.
 * @property {URLSearchParams} params
 * @property {Info} info
 * @property {AbortSignal} signal Aborted when the user leaves.
 */

export {};
