<?xml version="1.0"?>
<!DOCTYPE module PUBLIC "-//Checkstyle//DTD Checkstyle Configuration 1.3//EN" "https://checkstyle.org/dtds/configuration_1_3.dtd">
<!-- The rules for the bridge's Java source. -->
<module name="Checker">
  <module name="FileTabCharacter"/>
  <module name="NewlineAtEndOfFile"/>
  <module name="LineLength"><property name="max" value="140"/></module>
  <!-- Any JDK compiles the source, whatever its default encoding. -->
  <module name="RegexpSingleline"><property name="format" value="[^\x00-\x7F]"/></module>
  <module name="TreeWalker">
    <module name="AvoidStarImport"/>
    <module name="UnusedImports"/>
    <module name="UnusedLocalVariable"/>
    <module name="Indentation">
      <property name="basicOffset" value="2"/>
      <property name="caseIndent" value="2"/>
    </module>
    <module name="WhitespaceAround"/>
    <module name="NeedBraces"/>
    <module name="OneStatementPerLine"/>
    <module name="EmptyCatchBlock"/>
    <module name="FallThrough"/>
    <module name="MissingSwitchDefault"/>
    <module name="StringLiteralEquality"/>
    <module name="EqualsHashCode"/>
    <module name="SimplifyBooleanExpression"/>
    <module name="ParameterAssignment"/>
    <module name="VisibilityModifier"/>
    <module name="HideUtilityClassConstructor"/>
    <module name="MissingJavadocType"><property name="scope" value="private"/></module>
    <module name="ConstantName"/>
    <module name="MemberName"/>
    <module name="MethodName"/>
  </module>
</module>
