import { once } from "node:events";
import { createServer } from "node:https";
import { PassThrough, Readable } from "node:stream";
import { buffer, text } from "node:stream/consumers";
import { connect } from "kubeloom";
import { Clientset } from "kubeloom/kubernetes";
import { afterAll, beforeAll, expect, test } from "vitest";
import { WebSocketServer } from "ws";
import { describeWithPlane } from "../support/control-plane.js";
import { listen } from "../support/loopback.js";

// The stand-in kubelet speaks WebSocket only, so the apiserver must pass that through rather than turn it into SPDY.
const apiServerFlags = [
  "--feature-gates=TranslateStreamCloseWebsocketRequests=false",
  "--kubelet-preferred-address-types=InternalIP",
];

const exit = (code) =>
  JSON.stringify(
    code === 0
      ? { status: "Success" }
      : {
          status: "Failure",
          reason: "NonZeroExitCode",
          details: { causes: [{ reason: "ExitCode", message: `${code}` }] },
        },
  );

/** Plays a container's commands and ports. */
function play(socket, url) {
  const send = (channel, data) =>
    socket.send(Buffer.concat([Buffer.of(channel), Buffer.from(data)]));
  const end = (status) => (send(3, status), socket.close());
  if (url.pathname.startsWith("/portForward")) {
    const port = Number(url.searchParams.get("port"));
    for (const channel of [0, 1]) send(channel, Buffer.of(port & 255, port >> 8));
    if (port !== 7) return send(1, "connection refused");
    return socket.on("message", (data) =>
      String(data).endsWith("bye") ? socket.close() : socket.send(data),
    );
  }
  const [program = "cat", ...words] = url.searchParams.getAll("command");
  if (program === "echo") {
    send(1, JSON.stringify(words));
    send(2, "noted");
    end(exit(3));
  }
  if (program === "missing")
    end(JSON.stringify({ status: "Failure", message: "executable not found" }));
  if (program === "pinged") {
    let pings = 0;
    // More than are allowed to go unanswered.
    socket.on("ping", () => ++pings === 20 && end(exit(0)));
  }
  if (program === "frozen") socket.pause();
  if (program === "slow") {
    socket.pause();
    setTimeout(() => socket.resume(), 400);
  }
  if (program === "count" || program === "slow") {
    let bytes = 0;
    socket.on("message", (data) =>
      data[0] === 255 ? (send(1, String(bytes)), end(exit(0))) : (bytes += data.length - 1),
    );
  }
  if (program === "crash") socket.terminate();
  if (program === "size")
    socket.on("message", (data) => data[0] === 4 && (send(1, data.subarray(1)), end(exit(0))));
  if (program === "cat")
    socket.on("message", (data) => (data[0] === 255 ? end(exit(0)) : send(1, data.subarray(1))));
}

describeWithPlane(
  "pod streams, through a real apiserver to a stand-in kubelet",
  { apiServerFlags },
  (plane) => {
    let pods, kubelet, followed;

    beforeAll(async () => {
      const server = createServer(await plane.ca.issueServer(), (request, response) => {
        response.write(`${request.url}\n`);
        if (request.url.includes("follow=true")) followed = response;
        else response.end();
      });
      // The limit of a real kubelet's WebSocket library.
      const maxPayload = 32 * 2 ** 20;
      new WebSocketServer({ server, maxPayload, handleProtocols: (offered) => [...offered][0] }).on(
        "connection",
        (socket, { url }) => {
          const parsed = new URL(url, "https://kubelet");
          play(
            socket.on("error", () => {}),
            parsed,
          );
        },
      );
      kubelet = await listen(server);
      const { coreV1 } = new Clientset(plane.connection);
      const status = {
        addresses: [{ type: "InternalIP", address: "127.0.0.1" }],
        daemonEndpoints: { kubeletEndpoint: { Port: kubelet.port } },
      };
      await coreV1.nodes().create({ metadata: { name: "node" }, status });
      pods = coreV1.pods("default");
      await pods.create({
        metadata: { name: "p" },
        spec: { nodeName: "node", containers: [{ name: "app", image: "app" }] },
      });
    });
    afterAll(() => kubelet.close());

    test("logs take their options, and fail before the stream for a missing pod", async () => {
      const log = await pods.logs("p", { tailLines: 5, sinceTime: new Date(0), timestamps: true });
      expect(await text(log)).toBe(
        "/containerLogs/default/p/app?sinceTime=1970-01-01T00%3A00%3A00Z&tailLines=5&timestamps=true\n",
      );
      await expect(pods.logs("absent")).rejects.toMatchObject({ reason: "NotFound" });
    });

    test("a followed log flows until it is destroyed", async () => {
      const log = await pods.logs("p", { follow: true });
      await once(log, "data");
      followed.write("later\n");
      expect(String(await once(log, "data"))).toBe("later\n");
      log.destroy();
      await once(followed, "close");
    });

    test("exec passes arguments as they are, and gives both outputs and the exit code", async () => {
      const words = ["a b", "&stdin=true", "$(x) 🙂"];
      expect(await pods.exec("p", ["echo", ...words])).toEqual({
        exitCode: 3,
        stdout: JSON.stringify(words),
        stderr: "noted",
      });
    });

    test("exec streams a large input and output, and leaves the output open", async () => {
      const chunks = Array.from({ length: 200 }, (_, index) => Buffer.alloc(20_000, index));
      const stdout = new PassThrough();
      const output = buffer(stdout);
      expect(
        (await pods.exec("p", ["cat"], { stdin: Readable.from(chunks), stdout })).exitCode,
      ).toBe(0);
      expect(stdout.writableEnded).toBe(false);
      stdout.end();
      expect((await output).equals(Buffer.concat(chunks))).toBe(true);
    });

    test("a terminal's size is sent", async () => {
      const stdout = Object.assign(new PassThrough(), { columns: 80, rows: 24 });
      await pods.exec("p", ["size"], { tty: true, stdout });
      expect(String(stdout.read())).toBe('{"Width":80,"Height":24}');
    });

    test("a command that did not run or finish is an error", async () => {
      await expect(pods.exec("p", ["missing"])).rejects.toThrow("executable not found");
      await expect(pods.exec("p", ["crash"])).rejects.toThrow("before the command's exit status");
      await expect(pods.exec("p", "ls -l")).rejects.toThrow("a list of a program");
      await expect(
        pods.exec("p", ["cat"], { signal: AbortSignal.timeout(300) }),
      ).rejects.toMatchObject({ name: "TimeoutError" });
      const stranger = new Clientset(plane.connection.with({ impersonate: { user: "nobody" } }));
      await expect(stranger.coreV1.pods("default").exec("p", ["echo"])).rejects.toMatchObject({
        reason: "Forbidden",
      });
    });

    test("an input of over 32 MiB in one piece arrives whole", async () => {
      const stdin = Buffer.alloc(33 * 2 ** 20 + 1);
      expect((await pods.exec("p", ["count"], { stdin })).stdout).toBe(String(stdin.length));
    });

    test("pings keep an idle command alive, and end one whose node has gone silent", async () => {
      const open = (healthCheckMs) => connect({ kubeconfig: plane.kubeconfigPath, healthCheckMs });
      const exec = (connection, ...rest) =>
        new Clientset(connection).coreV1.pods("default").exec("p", ...rest);
      await using patient = await open(120);
      expect((await exec(patient, ["pinged"])).exitCode).toBe(0);
      await using hasty = await open(48);
      await expect(exec(hasty, ["frozen"])).rejects.toMatchObject({
        name: "ConnectionError",
        message: expect.stringContaining("answered none of 12 pings"),
      });
      // A container that is slow to read its input holds up the pings too, and is not dead.
      expect((await exec(hasty, ["slow"], { stdin: "abc" })).stdout).toBe("3");
    });

    test("a refusal has the server's message", async () => {
      await expect(pods.exec("p", ["echo"], { container: "other" })).rejects.toMatchObject({
        reason: "BadRequest",
        message: expect.stringContaining("container other is not valid for pod p"),
      });
      await expect(pods.portForward("absent", 7)).rejects.toThrow('pods "absent" not found');
    });

    test("a role with only create is told that it needs get", async () => {
      const { rbacV1 } = new Clientset(plane.connection);
      const metadata = { name: "creator" };
      const resources = ["pods/exec", "pods/attach", "pods/portforward"];
      const rules = [{ apiGroups: [""], resources, verbs: ["create"] }];
      await rbacV1.roles("default").create({ metadata, rules });
      await rbacV1.roleBindings("default").create({
        metadata,
        roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "Role", name: "creator" },
        subjects: [{ kind: "User", name: "creator" }],
      });
      const creator = plane.connection.with({ impersonate: { user: "creator" } });
      const theirs = new Clientset(creator).coreV1.pods("default");
      const needs = 'needs "get" as well as "create" on pods/';
      await expect(theirs.exec("p", ["echo"])).rejects.toThrow(`${needs}exec`);
      await expect(theirs.attach("p")).rejects.toThrow(`${needs}attach`);
      await expect(theirs.portForward("p", 7)).rejects.toThrow(`${needs}portforward`);
    });

    test("a token that middleware sets is not outranked by the kubeconfig's certificate", async () => {
      const kubeconfig = await plane.kubeconfigFor({ user: "root", groups: ["system:masters"] });
      await using root = await connect({ kubeconfig });
      const exec = (connection) =>
        new Clientset(connection).coreV1.pods("default").exec("p", ["echo"]);
      const sign = (request, next) =>
        next({ ...request, headers: { ...request.headers, authorization: "Bearer stranger" } });
      expect((await exec(root)).exitCode).toBe(3);
      await expect(exec(root.with({ middleware: [sign] }))).rejects.toMatchObject({ code: 401 });
    });

    test("attach joins the main process", async () => {
      expect(await pods.attach("p", { stdin: "hello" })).toEqual({
        exitCode: 0,
        stdout: "hello",
        stderr: "",
      });
    });

    test("port-forward carries bytes both ways, and reports a closed port", async () => {
      const socket = await pods.portForward("p", 7);
      socket.write("ping");
      socket.end("bye");
      expect(await text(socket)).toBe("ping");
      await expect(text(await pods.portForward("p", 8))).rejects.toThrow("connection refused");
    });
  },
);
