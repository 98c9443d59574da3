import { open as openWith } from "./kubeloom.ts";

/** Answers as a server does whose `WatchList` gate is off, so that both ways can take turns on one. */
const refuseStreamingLists = async (request, next) =>
  request.path.includes("sendInitialEvents")
    ? { status: 422, headers: {}, body: [] }
    : next(request);

export const open = (kubeconfig) => openWith(kubeconfig, [refuseStreamingLists]);
