// What each kind of problem means for the person who opens the trace.

/** @import { Problem } from './types.js' */

const SET_ASIDE = 'They are left out of downloads, and kept aside.';

/** @type {Map<string, string[]>} */
const EXPLANATIONS = new Map(
  Object.entries({
    cut_off: [
      'Cut off',
      'The upload ended before the trace did. All that arrived is here, but the end is missing.',
    ],
    malformed_packet: ['Unreadable packets', `Some packets are not valid protobuf. ${SET_ASIDE}`],
    bad_bundle: ['Unreadable bundles', `Some compressed packets would not inflate. ${SET_ASIDE}`],
    over_limit: ['Over a limit', `Some packets passed one of the server's limits. ${SET_ASIDE}`],
    unloadable: [
      'Unloadable packets',
      `Some packets would stop Perfetto from opening the trace. ${SET_ASIDE}`,
    ],
    packet_loss: [
      'Lost while recording',
      'The recorder lost packets, so there are gaps. A larger buffer or fewer categories may help.',
    ],
    dropped_on_device: [
      'Dropped on the device',
      "The device's spool filled faster than it could send, so it dropped events.",
    ],
    missing_state: [
      'Missing definitions',
      'Some packets rely on names or defaults that never arrived, as when a ring buffer has ' +
        'overwritten them. Having the recorder clear its incremental state more often helps.',
    ],
    no_sequence_id: [
      'No sequence id',
      'Some packets do not say which writer they are from, and cannot be read without that. ' +
        'The recorder must set trusted_packet_sequence_id.',
    ],
    bad_time: ['Bad timestamps', 'Some packets have a time that cannot be put on the timeline.'],
    bad_clock_snapshot: [
      'Bad clock readings',
      'Some readings of the clocks made no sense, so events that use those clocks may be missing.',
    ],
    bad_counter: ['Bad counter values', 'Some counter values could not be used, and are missing.'],
    malformed_event: [
      'Unreadable events',
      'Some events in the file could not be read. The others are here.',
    ],
    unfinished_json: ['Unfinished JSON', 'The file ends early. Every whole event in it is here.'],
    no_clock_path: [
      'Unlinked clock',
      "Some packets use a clock that nothing relates to the trace's. They will appear if a " +
        'snapshot that does arrives.',
    ],
    damaged: [
      'Damaged on disk',
      "Stored data failed its checksum, and is missing from downloads. Check the server's disk.",
    ],
  }),
);

/** @param {Problem} problem */
export function explain({ kind }) {
  const [title, text] = EXPLANATIONS.get(kind) ?? [kind, ''];
  return { title, text, setsAside: text.endsWith(SET_ASIDE) };
}
