<!-- For WinSW 2, beside a copy of its program named station-service.exe. Untested: see docs/guides/controls/windows.md. -->
<service>
  <id>station</id>
  <name>Station</name>
  <description>Inline visual inspection</description>
  <executable>C:\Station\current\Scripts\python.exe</executable>
  <arguments>-m station run C:\Station\line</arguments>
  <workingdirectory>C:\Station\line</workingdirectory>
  <env name="PYTHONUTF8" value="1"/>
  <serviceaccount>
    <domain>NT AUTHORITY</domain>
    <user>LocalService</user>
  </serviceaccount>
  <startmode>Automatic</startmode>
  <onfailure action="restart" delay="3 sec"/>
  <!-- The supervisor stops its children in order. -->
  <stopparentprocessfirst>true</stopparentprocessfirst>
  <stoptimeout>30 sec</stoptimeout>
  <logpath>C:\Station\line\service-logs</logpath>
  <log mode="roll-by-size">
    <sizeThreshold>5120</sizeThreshold>
    <keepFiles>4</keepFiles>
  </log>
</service>
