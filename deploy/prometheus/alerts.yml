groups:
  - name: gestured
    rules:
      - alert: TargetDown
        expr: up{job=~"gestured|triton"} < 1
        for: 1m
        labels: {severity: page}
        annotations: {summary: "{{ $labels.job }} at {{ $labels.instance }} cannot be scraped."}
      - alert: EngineDown
        expr: gestured_dependency_up{dependency!="redis"} < 1
        for: 30s
        labels: {severity: page}
        annotations: {summary: "{{ $labels.instance }} can serve no model."}
      - alert: RedisDown
        expr: gestured_dependency_up{dependency="redis"} < 1
        for: 1m
        labels: {severity: ticket}
        annotations: {summary: "Streams cannot move between gateways, and limits are counted per gateway."}
      - alert: InternalErrors
        expr: sum(increase(gestured_errors_total{code="internal"}[5m])) > 0
        labels: {severity: ticket}
        annotations: {summary: "Requests failed unexpectedly. The log has their tracebacks."}
      - alert: Overloaded
        expr: sum(rate(gestured_errors_total{code="overloaded"}[5m])) / sum(rate(gestured_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: page}
        annotations: {summary: "Over 1% of requests are refused for lack of capacity."}
      - alert: SlowClips
        expr: histogram_quantile(0.99, sum by (le) (rate(gestured_stage_seconds_bucket{stage="queue"}[5m]))) > 1
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "Clips wait over a second for a thread."}
      - alert: SlowStreams
        expr: histogram_quantile(0.99, sum by (le) (rate(gestured_frame_seconds_bucket[5m]))) > 0.1
        for: 5m
        labels: {severity: page}
        annotations: {summary: "The 99th percentile from frame to result is over 100 ms."}
      - alert: FramesDropped
        expr: sum(rate(gestured_frames_total{outcome="dropped"}[5m])) / sum(rate(gestured_frames_total{outcome="received"}[5m])) > 0.02
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: "Over 2% of live frames are dropped."}
      - alert: RtpLoss
        expr: sum(rate(gestured_rtp_packets_total{outcome="lost"}[5m])) / sum(rate(gestured_rtp_packets_total{outcome="received"}[5m])) > 0.05
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "Over 5% of RTP packets are lost."}
